//! Text for a terminal.

use std::io::Write;

use tabwriter::TabWriter;

/// Spells out control characters, so that a name or a message cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Lines up the cells of the rows, made [`printable`]. Each line ends in a newline.
pub fn columns(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<String>> = rows.into_iter().collect();
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut table = TabWriter::new(Vec::new()).minwidth(0).padding(2);
    for row in &rows {
        // A short row would end the columns that it lacks.
        let cells: Vec<String> =
            (0..width).map(|index| row.get(index).map_or("", String::as_str)).map(printable).collect();
        // Writing to memory cannot fail.
        let _ = writeln!(table, "{}", cells.join("\t"));
    }
    let aligned = table.into_inner().unwrap_or_default();
    String::from_utf8_lossy(&aligned).lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// The text, made [`printable`], in lines that fit a terminal. The first starts with `lead`, and the rest line up.
pub fn wrapped(lead: &str, text: &str) -> String {
    const WIDTH: usize = 120;
    let indent = " ".repeat(lead.len());
    let options = textwrap::Options::new(WIDTH).initial_indent(lead).subsequent_indent(&indent);
    textwrap::fill(&printable(text), options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation))
        + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_width_on_screen_and_keep_tabs_as_text() {
        let rows = [vec!["名前", "a\tb", "x"], vec!["n"], vec!["abcde", "c", "y"]];
        let table = columns(rows.map(|row| row.into_iter().map(String::from).collect()));
        assert_eq!(table, "名前   a\\tb  x\nn\nabcde  c     y\n");
    }
}
