//! Aligned columns that are safe to show in a terminal.

pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| printable(&cell))).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [_; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn headed<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    table([head.map(String::from)].into_iter().chain(rows))
}

pub fn fields<const N: usize>(fields: [(&str, String); N]) -> String {
    table(fields.map(|(name, value)| [name.to_owned(), value]))
}

/// Escapes control characters, which a terminal would obey.
pub fn printable(text: &str) -> String {
    let escape =
        |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aligns_columns_and_escapes_control_characters() {
        let rows = [["é\x1b[2J", "x"].map(String::from)].into_iter();
        assert_eq!(headed(["A", "B"], rows), "A           B\né\\u{1b}[2J  x\n");
    }
}
