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

#[derive(Clone)]
pub struct Console {
    state: Arc<Mutex<State>>,
    /// Cancelled once nobody reads standard output.
    pub closed: CancellationToken,
    /// It is that of a background run.
    pub is_unattended: bool,
    /// Transcripts, by folder, which get all that is printed through this clone.
    copies: Vec<(PathBuf, Arc<Mutex<Sink>>)>,
}

struct State {
    out: Sink,
    err: Sink,
    spinner: Option<ProgressBar>,
}

struct Sink {
    writer: Box<dyn Write + Send>,
    /// A terminal, with no `NO_COLOR`.
    fancy: bool,
    plain: Plain,
    mid_line: bool,
}

impl Sink {
    fn new(writer: impl Write + IsTerminal + Send + 'static, host: Option<&Host>) -> Self {
        let wanted = host.is_some_and(|host| host.var("NO_COLOR").is_none() && host.var("TERM") != Some("dumb"));
        Self { fancy: wanted && writer.is_terminal(), ..Self::bare(writer) }
    }

    fn bare(writer: impl Write + Send + 'static) -> Self {
        Self { writer: Box::new(writer), fancy: false, plain: Plain::default(), mid_line: false }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.mid_line = bytes.last().map_or(self.mid_line, |last| *last != b'\n');
        self.writer.write_all(bytes).and_then(|()| self.writer.flush())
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
        let style = if self.fancy { tone.style() } else { Style::new() };
        self.end_line()?;
        self.write(format!("{style}{}{style:#}\n", plain(text)).as_bytes())
    }
}

impl Console {
    pub fn new(host: Option<&Host>) -> Self {
        Self::with(Sink::new(io::stdout(), host), Sink::new(io::stderr(), host))
    }

    /// Both streams go, in plain lines, to what `open` returns.
    pub fn to<W: Write + Send + 'static>(open: impl Fn() -> W) -> Self {
        Self::with(Sink::bare(open()), Sink::bare(open()))
    }

    /// Prints to the transcript alone.
    pub fn unattended(transcript: Transcript) -> Self {
        Self { is_unattended: true, ..Self::to(io::sink) }.keeping(transcript)
    }

    fn with(out: Sink, err: Sink) -> Self {
        let state = Arc::new(Mutex::new(State { out, err, spinner: None }));
        Self { state, closed: CancellationToken::new(), is_unattended: false, copies: Vec::new() }
    }

    /// One that also prints to the transcript, unless this one already does.
    pub fn keeping(&self, transcript: Transcript) -> Self {
        let mut console = self.clone();
        if self.copies.iter().all(|(folder, _)| folder != transcript.folder()) {
            console.copies.push((transcript.folder().to_owned(), Arc::new(Mutex::new(Sink::bare(transcript)))));
        }
        console
    }

    fn copy(&self, write: impl Fn(&mut Sink) -> io::Result<()>) {
        for (_, sink) in &self.copies {
            let _ = write(&mut sink.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    pub fn say(&self, tone: Tone, text: &str) {
        self.copy(|sink| sink.line(tone, text));
        let mut state = self.state();
        let _ = state.err.end_line();
        self.note(state.out.line(tone, text));
    }

    pub fn line(&self, text: &str) {
        self.say(Tone::Normal, text);
    }

    pub fn json(&self, value: &serde_json::Value) {
        self.line(&format!("{value:#}"));
    }

    /// A piece of what a command printed.
    pub fn stdout(&self, bytes: &[u8]) {
        self.copy(|sink| sink.output(bytes));
        self.note(self.state().out.output(bytes));
    }

    pub fn stderr(&self, bytes: &[u8]) {
        self.copy(|sink| sink.output(bytes));
        let _ = self.state().err.output(bytes);
    }

    pub fn warn(&self, text: &str) {
        self.aside(Tone::Warning, &format!("warning: {text}"));
    }

    pub fn error(&self, error: &Error) {
        self.fault(&error.to_string(), error.hints());
    }

    pub fn fault(&self, reason: &str, hints: &[String]) {
        self.aside(Tone::Bad, &format!("error: {reason}"));
        hints.iter().for_each(|hint| self.aside(Tone::Normal, &format!("hint: {hint}")));
    }

    /// A line on standard error.
    pub fn aside(&self, tone: Tone, text: &str) {
        self.copy(|sink| sink.line(tone, text));
        let mut state = self.state();
        let _ = state.out.end_line();
        let _ = state.err.line(tone, text);
    }

    /// On a terminal, one line that shows the latest step. Elsewhere, every step.
    pub fn progress(&self, progress: Progress<'_>) {
        if let Progress::Began(text) | Progress::Line(text) = progress {
            self.copy(|sink| sink.line(Tone::Quiet, text));
        }
        let mut state = self.state();
        if let (Progress::Line(line), Some(spinner)) = (&progress, &state.spinner) {
            return spinner.set_message(plain(line).replace('\n', " "));
        }
        state.spinner.take().inspect(|spinner| spinner.finish_and_clear());
        let _ = match progress {
            Progress::Began(title) if state.err.fancy => {
                let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg:.dim}");
                let spinner = ProgressBar::new_spinner().with_style(style.unwrap_or(ProgressStyle::default_spinner()));
                let said = state.err.line(Tone::Normal, title);
                state.spinner.insert(spinner).enable_steady_tick(Duration::from_millis(100));
                said
            }
            Progress::Began(title) => state.err.line(Tone::Normal, title),
            Progress::Line(line) => state.err.line(Tone::Quiet, &format!("  {line}")),
            Progress::Ended => Ok(()),
        };
    }

    /// Shows the time that is left of a wait, on a terminal. `None` takes it away.
    pub fn countdown(&self, left: Option<Duration>) {
        let mut state = self.state();
        match left.filter(|_| state.err.fancy) {
            Some(left) => {
                let message = format!("{} to go", indicatif::FormattedDuration(left));
                state.spinner.get_or_insert_with(ProgressBar::new_spinner).set_message(message);
            }
            None => state.spinner.take().into_iter().for_each(|spinner| spinner.finish_and_clear()),
        }
    }

    /// `None` without a terminal to ask at.
    pub fn ask(&self, question: &str) -> Option<String> {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return None;
        }
        self.stderr(question.as_bytes());
        let answer = io::stdin().lines().next()?.ok();
        self.state().err.mid_line = false;
        answer
    }

    pub fn confirm(&self, question: &str) -> bool {
        self.ask(&format!("{question} [y/N] "))
            .is_some_and(|answer| matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, written: io::Result<()>) {
        if written.is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            self.closed.cancel();
        }
    }
}
