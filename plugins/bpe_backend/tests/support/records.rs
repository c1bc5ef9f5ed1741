//! The parsers of records, beside a general parser of JSON and a plain writer of CSV.

use _kernel::base::cpu::Portable;
use _kernel::records::csv::Dialect;
use _kernel::records::{Texts, json};
use serde_json::Value;

/// What a string may hold, what may stand beside it, and what is JSON only in some places.
const PARTS: [&str; 24] = [
    "a",
    " ",
    "é🦊",
    r"\n",
    r#"\""#,
    r"\\",
    r"\u00e9",
    r"\ud83e\udd8a",
    "sixteen letters.",
    ",",
    ":",
    r#"","x":"#,
    r#","y":""#,
    "[1,-0.5e3,{}]",
    "null",
    "\"",
    "\\",
    r"\ud83e",
    "\n",
    "\r",
    "{",
    "}",
    "0",
    "\t",
];

fn strings(Texts { bytes, bounds }: Texts) -> Vec<String> {
    let texts = bounds.windows(2).map(|text| &bytes[text[0] as usize..text[1] as usize]);
    texts.map(|text| str::from_utf8(text).unwrap().into()).collect()
}

/// Returns whether the data stood for JSON that the kernel parses.
pub fn check(data: &[u8]) -> bool {
    let part = |&byte: &u8| PARTS[usize::from(byte) % if byte < 128 { PARTS.len() } else { 11 }];
    let text: String = data.iter().map(part).collect();
    check_csv(&text, data);
    json::texts(Portable, data, &["text"], "");

    let lines = format!(r#"{{"text":"{text}"}}"#);
    let Some(texts) = json::texts(Portable, lines.as_bytes(), &["text"], "") else { return false };
    let records = lines.lines().filter(|line| !line.trim().is_empty());
    let expected = records.map(|line| serde_json::from_str::<Value>(line).unwrap()["text"].take());
    assert_eq!(Vec::from_iter(expected), strings(texts), "{lines}");
    true
}

fn check_csv(text: &str, any_bytes: &[u8]) {
    let dialect = Dialect { separator: Some(b','), quoted: true };
    dialect.texts(any_bytes, 2, &[1], "");
    let row = format!("7,\"{}\"\r\n", text.replace('"', "\"\""));
    let rows = row.repeat(2).into_bytes();
    let texts = dialect.texts(&rows, 2, &[1, 0], "|").unwrap();
    assert_eq!(strings(texts), vec![format!("{text}|7"); 2]);
    assert_eq!(dialect.last_row_end(&rows[..rows.len() - 3], b'\n'), Some(row.len()));
}
