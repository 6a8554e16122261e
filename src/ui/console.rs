//! The one way to the terminal. All text passes through [`Plain`].

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use tokio_util::sync::CancellationToken;

use crate::error::Error;
use crate::host::Host;
use crate::journal::Transcript;
use crate::sandbox::container::image::Progress;
use crate::text::{Plain, plain};

/// The kind of a line, which sets its colour or weight on a terminal.
#[derive(Clone, Copy)]
pub enum Tone {
    Normal,
    Heading,
    Good,
    Bad,
    Warning,
    Quiet,
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Normal => Style::new(),
            Self::Heading => Style::new().bold(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Quiet => Style::new().dimmed(),
        }
    }
}

/// The handle through which wgm prints and asks questions. Clones share the two streams, and each may also write to
/// transcripts of its own.
#[derive(Clone)]
pub struct Console {
    state: Arc<Mutex<State>>,
    /// Cancelled once nobody reads standard output.
    pub closed: CancellationToken,
    /// Whether this is the console of a background run, which prints only to its transcript.
    pub is_unattended: bool,
    /// Transcripts, by folder, which get all that is printed through this clone.
    transcripts: Vec<(PathBuf, Arc<Mutex<Sink>>)>,
}

struct State {
    out: Sink,
    err: Sink,
    spinner: Option<ProgressBar>,
}

/// One stream or transcript, with what is needed to keep its lines whole and free of escape sequences.
struct Sink {
    writer: Box<dyn Write + Send>,
    /// Whether to use colour and spinners: it is a terminal, with no `NO_COLOR`, and `TERM` is not `dumb`.
    is_styled: bool,
    plain: Plain,
    /// Whether the last byte written was not a newline.
    mid_line: bool,
}

impl Sink {
    fn new(writer: impl Write + IsTerminal + Send + 'static, host: Option<&Host>) -> Self {
        let wanted = host.is_some_and(|host| host.var("NO_COLOR").is_none() && host.var("TERM") != Some("dumb"));
        Self { is_styled: wanted && writer.is_terminal(), ..Self::bare(writer) }
    }

    fn bare(writer: impl Write + Send + 'static) -> Self {
        Self { writer: Box::new(writer), is_styled: false, plain: Plain::default(), mid_line: false }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.mid_line = bytes.last().map_or(self.mid_line, |last| *last != b'\n');
        self.writer.write_all(bytes)?;
        self.writer.flush()
    }

    fn output(&mut self, bytes: &[u8]) -> io::Result<()> {
        let bytes = self.plain.push(bytes);
        self.write(&bytes)
    }

    fn end_line(&mut self) -> io::Result<()> {
        self.plain = Plain::default();
        if self.mid_line { self.write(b"\n") } else { Ok(()) }
    }

    fn line(&mut self, tone: Tone, text: &str) -> io::Result<()> {
        let style = if self.is_styled { tone.style() } else { Style::new() };
        self.end_line()?;
        self.write(format!("{style}{}{style:#}\n", plain(text)).as_bytes())
    }
}

impl Console {
    /// Returns a console on standard output and standard error. With no host it uses no colour.
    pub fn new(host: Option<&Host>) -> Self {
        Self::with(Sink::new(io::stdout(), host), Sink::new(io::stderr(), host))
    }

    /// Returns a console whose two streams go, in plain lines, to what `open` returns.
    pub fn to<W: Write + Send + 'static>(open: impl Fn() -> W) -> Self {
        Self::with(Sink::bare(open()), Sink::bare(open()))
    }

    /// Returns a console that prints to the transcript alone.
    pub fn unattended(transcript: Transcript) -> Self {
        Self { is_unattended: true, ..Self::to(io::sink) }.keeping(transcript)
    }

    fn with(out: Sink, err: Sink) -> Self {
        let state = Arc::new(Mutex::new(State { out, err, spinner: None }));
        Self { state, closed: CancellationToken::new(), is_unattended: false, transcripts: Vec::new() }
    }

    /// Returns a clone that also prints to the transcript, unless this console already does.
    pub fn keeping(&self, transcript: Transcript) -> Self {
        let mut console = self.clone();
        if self.transcripts.iter().all(|(folder, _)| folder != transcript.folder()) {
            console.transcripts.push((transcript.folder().to_owned(), Arc::new(Mutex::new(Sink::bare(transcript)))));
        }
        console
    }

    fn write_to_transcripts(&self, write: impl Fn(&mut Sink) -> io::Result<()>) {
        for (_, sink) in &self.transcripts {
            let _ = write(&mut sink.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    /// Prints a line on standard output, after ending any line that either stream has left open.
    pub fn say(&self, tone: Tone, text: &str) {
        self.write_to_transcripts(|sink| sink.line(tone, text));
        let mut state = self.state();
        let _ = state.err.end_line();
        self.cancel_if_closed(state.out.line(tone, text));
    }

    /// Prints a line on standard output, in the normal tone.
    pub fn line(&self, text: &str) {
        self.say(Tone::Normal, text);
    }

    /// Prints a value as indented JSON on standard output.
    pub fn json(&self, value: &serde_json::Value) {
        self.line(&format!("{value:#}"));
    }

    /// Passes a piece of a command's output to standard output. It need not be a whole line.
    pub fn stdout(&self, bytes: &[u8]) {
        self.write_to_transcripts(|sink| sink.output(bytes));
        self.cancel_if_closed(self.state().out.output(bytes));
    }

    /// Passes a piece of a command's output to standard error. It need not be a whole line.
    pub fn stderr(&self, bytes: &[u8]) {
        self.write_to_transcripts(|sink| sink.output(bytes));
        let _ = self.state().err.output(bytes);
    }

    /// Prints `warning:` and the text on standard error.
    pub fn warn(&self, text: &str) {
        self.aside(Tone::Warning, &format!("warning: {text}"));
    }

    /// Prints an error and its hints on standard error.
    pub fn error(&self, error: &Error) {
        self.fault(&error.to_string(), error.hints());
    }

    /// Prints `error:` and the reason on standard error, and then a line for each hint.
    pub fn fault(&self, reason: &str, hints: &[String]) {
        self.aside(Tone::Bad, &format!("error: {reason}"));
        for hint in hints {
            self.aside(Tone::Normal, &format!("hint: {hint}"));
        }
    }

    /// Prints a line on standard error, after ending any line that either stream has left open.
    pub fn aside(&self, tone: Tone, text: &str) {
        self.write_to_transcripts(|sink| sink.line(tone, text));
        let mut state = self.state();
        let _ = state.out.end_line();
        let _ = state.err.line(tone, text);
    }

    /// Shows the progress of a long task on standard error. A terminal gets one line with the latest step, and anything
    /// else gets every step.
    pub fn progress(&self, progress: Progress<'_>) {
        if let Progress::Began(text) | Progress::Line(text) = progress {
            self.write_to_transcripts(|sink| sink.line(Tone::Quiet, text));
        }
        let mut state = self.state();
        if let (Progress::Line(line) | Progress::Detail(line), Some(spinner)) = (&progress, &state.spinner) {
            return spinner.set_message(plain(line).replace('\n', " "));
        }
        if let Some(spinner) = state.spinner.take() {
            spinner.finish_and_clear();
        }
        let _ = match progress {
            Progress::Began(title) if state.err.is_styled => {
                let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg:.dim}");
                let spinner = ProgressBar::new_spinner().with_style(style.unwrap_or(ProgressStyle::default_spinner()));
                let said = state.err.line(Tone::Normal, title);
                state.spinner.insert(spinner).enable_steady_tick(Duration::from_millis(100));
                said
            }
            Progress::Began(title) => state.err.line(Tone::Normal, title),
            Progress::Line(line) => state.err.line(Tone::Quiet, &format!("  {line}")),
            Progress::Detail(_) | Progress::Ended => Ok(()),
        };
    }

    /// Shows the time that is left of a wait, on a terminal. `None` takes it away.
    pub fn countdown(&self, left: Option<Duration>) {
        let mut state = self.state();
        if let Some(left) = left
            && state.err.is_styled
        {
            let message = format!("{} to go", indicatif::FormattedDuration(left));
            state.spinner.get_or_insert_with(ProgressBar::new_spinner).set_message(message);
        } else if let Some(spinner) = state.spinner.take() {
            spinner.finish_and_clear();
        }
    }

    /// Asks a question on standard error, and returns the line that is typed. Returns `None` without a terminal to ask
    /// at, or at the end of input.
    pub fn ask(&self, question: &str) -> Option<String> {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return None;
        }
        self.stderr(question.as_bytes());
        let answer = io::stdin().lines().next()?.ok();
        self.state().err.mid_line = false;
        answer
    }

    /// Asks a yes-or-no question. Anything but `y` or `yes` is a no, and so is having no terminal.
    pub fn confirm(&self, question: &str) -> bool {
        self.ask(&format!("{question} [y/N] "))
            .is_some_and(|answer| matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn cancel_if_closed(&self, written: io::Result<()>) {
        if written.is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            self.closed.cancel();
        }
    }
}
