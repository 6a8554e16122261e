//! Views of the journal that leave wgm as the run goes: the trace, OTLP and notifications.
