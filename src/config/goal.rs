//! The settings of an open-ended goal, GOAL.md.
