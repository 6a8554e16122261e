//! The dashboard's screen: the runs, the selected one's facts, its output, and the keys.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Row, Table};

use super::board::Board;
use crate::background::table::{self, COLUMNS, Fact, one_line};
use crate::ui::Tone;

const KEYS: &str = "↑↓ select   s stop   Enter output only   PgUp/PgDn scroll   q quit";
const MIN_OUTPUT: u16 = 5;

/// Draws the whole screen. It also tells `board` how many lines of output fit, and keeps its scrolling within the
/// output.
pub fn board(frame: &mut Frame, board: &mut Board) {
    let rows = table::rows(&board.projects).count() as u16;
    let facts = board.chosen.as_ref().map(table::facts).unwrap_or_default();
    let facts_height = facts.len() as u16 + 1;
    let height = frame.area().height;
    let room = height.saturating_sub(facts_height + MIN_OUTPUT + 2).min(height / 2).max(3);
    let heights = if board.zoomed { [0, 0] } else { [rows.saturating_add(1).min(room), facts_height] };
    let [top, middle, bottom, last] =
        Layout::vertical([Length(heights[0]), Length(heights[1]), Fill(1), Length(1)]).areas(frame.area());
    if board.projects.is_empty() {
        frame.render_widget("No runs yet. Start one in a project's folder with `wgm start`.", frame.area());
    } else {
        table(frame, top, board);
        details(frame, middle, facts, board);
        output(frame, bottom, board);
    }
    frame.render_widget(footer(board), last);
}

fn table(frame: &mut Frame, area: Rect, board: &mut Board) {
    let rows: Vec<_> = table::rows(&board.projects).collect();
    let width = |column: usize| {
        let widest = rows.iter().map(|row| Span::raw(&row.cells[column]).width()).max().unwrap_or(0);
        widest.max(COLUMNS[column].len()).min(usize::from(area.width) / 4) as u16
    };
    let widths: Vec<_> = (0..COLUMNS.len() - 1).map(|column| Length(width(column))).chain([Fill(1)]).collect();
    let rows: Vec<_> = rows.into_iter().map(|row| Row::new(row.cells).style(style(row.tone, board))).collect();
    let table = Table::new(rows, widths).header(Row::new(COLUMNS).bold()).row_highlight_style(Style::new().reversed());
    let table = table.column_spacing(if area.width < 100 { 1 } else { 2 });
    frame.render_stateful_widget(table, area, &mut board.table);
}

fn details(frame: &mut Frame, area: Rect, facts: Vec<Fact>, board: &Board) {
    let Some(chosen) = &board.chosen else { return };
    let at = board.table.selected().unwrap_or(0) + 1;
    let of = table::rows(&board.projects).count();
    let folder = table::folder(&chosen.path, &chosen.folder);
    let title =
        Line::from_iter([format!("─ {} ", one_line(&chosen.name)).bold(), format!("{at}/{of}  {folder} ").dim()]);
    let line = |(label, text, tone): Fact| {
        Line::from_iter([format!("{label:9}").dim(), Span::styled(text, style(tone, board))])
    };
    let lines: Vec<_> = facts.into_iter().map(line).collect();
    frame.render_widget(Paragraph::new(lines).block(Block::new().borders(Borders::TOP).title(title)), area);
}

fn output(frame: &mut Frame, area: Rect, board: &mut Board) {
    board.page = area.height.saturating_sub(1).into();
    let lines = board.output.lines.iter().rev().flat_map(|line| folded(line, area.width).into_iter().rev());
    let mut lines: Vec<_> = lines.take(board.scrolled + board.page).collect();
    board.scrolled = lines.len().saturating_sub(board.page);
    let shown: Vec<_> = lines.drain(board.scrolled..).rev().map(Line::raw).collect();
    let whose = match &board.chosen {
        Some(chosen) if board.zoomed => format!(" of {}", one_line(&chosen.name)),
        _ => String::new(),
    };
    let held = if board.scrolled > 0 { " (held; End follows it again)" } else { "" };
    let title = format!("─ output{whose}{held} ");
    frame.render_widget(Paragraph::new(shown).block(Block::new().borders(Borders::TOP).title(title)), area);
}

/// Breaks a line where a terminal would.
fn folded(line: &str, width: u16) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut used = 0;
    for (at, letter) in line.char_indices() {
        let needs = Span::raw(&line[at..at + letter.len_utf8()]).width();
        if used + needs > width.into() && at > start {
            pieces.push(&line[start..at]);
            start = at;
            used = 0;
        }
        used += needs;
    }
    pieces.push(&line[start..]);
    pieces
}

fn footer(board: &Board) -> Line<'static> {
    let warning = style(Tone::Warning, board).bold();
    match (&board.to_stop, &board.message) {
        (Some(project), _) => {
            let lanes = if project.lanes.is_empty() { "" } else { " and its lanes" };
            let name = one_line(&project.name);
            Line::styled(format!("Stop {name:.16}{lanes}?  y after this iteration   ! now   n no"), warning)
        }
        (None, Some(message)) => Line::styled(one_line(message), warning),
        (None, None) => Line::raw(KEYS).dim(),
    }
}

fn style(tone: Tone, board: &Board) -> Style {
    let coloured = |colour| if board.has_colour { Style::new().fg(colour) } else { Style::new() };
    match tone {
        Tone::Normal => Style::new(),
        Tone::Heading => Style::new().bold(),
        Tone::Good => coloured(Color::Green),
        Tone::Bad => coloured(Color::Red),
        Tone::Warning => coloured(Color::Yellow),
        Tone::Quiet => Style::new().dim(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn lines_fold_by_their_width_on_the_screen() {
        assert_eq!(super::folded("abcde", 2), ["ab", "cd", "e"]);
        assert_eq!(super::folded("a日本", 2), ["a", "日", "本"]);
        assert_eq!(super::folded("", 0), [""]);
    }
}
