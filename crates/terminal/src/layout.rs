//! Text for a terminal.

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
    /// One very long cell should not widen every row.
    const WIDEST: usize = 100;
    let rows: Vec<Vec<String>> = rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.chars().count().clamp(*width, WIDEST));
    }
    let line = |row: &Vec<String>| {
        let padded: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", padded.trim_end())
    };
    rows.iter().map(line).collect()
}

/// The text, made [`printable`], in lines that fit a terminal. The first starts with `lead`, and the rest line up.
pub fn wrapped(lead: &str, text: &str) -> String {
    const WIDTH: usize = 120;
    let indent = " ".repeat(lead.len());
    let options = textwrap::Options::new(WIDTH).initial_indent(lead).subsequent_indent(&indent);
    textwrap::fill(&printable(text), options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation))
        + "\n"
}
