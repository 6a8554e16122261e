//! Keeps text from driving the terminal.

/// Drops escape sequences and control characters from a stream, however it is cut into chunks.
#[derive(Default)]
pub struct Plain(State);

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Text,
    AfterReturn,
    /// After the first byte of U+0080 to U+00BF, half of which are controls.
    AfterC2,
    Escape,
    /// Inside `ESC [`.
    Parameters,
    /// Inside a title, a link or the like. A line break ends it, so that it cannot swallow the rest.
    Payload,
}

const ESC: u8 = 0x1b;

fn is_text(byte: u8) -> bool {
    byte >= b' ' && byte != 0x7f && byte != 0xc2 || byte == b'\n' || byte == b'\t'
}

impl Plain {
    /// Takes the next chunk, and returns the bytes of it that are safe to print.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(bytes.len());
        for block in bytes.chunks(256) {
            // `fold` has no early exit, so it is vectorised.
            if self.0 == State::Text && block.iter().fold(true, |all, byte| all & is_text(*byte)) {
                out.extend_from_slice(block);
            } else {
                for byte in block {
                    self.step(*byte, &mut out);
                }
            }
        }
        out
    }

    fn step(&mut self, byte: u8, out: &mut Vec<u8>) {
        use State::*;
        self.0 = match (self.0, byte) {
            (_, ESC) => Escape,
            (AfterReturn, b'\n') | (AfterC2, 0x80..=0x9f) | (Payload, 0x07) => Text,
            (AfterReturn, b'\r') => AfterReturn,
            // Going back over a line could forge one of wgm's own.
            (_, b'\r') => {
                out.push(b'\n');
                AfterReturn
            }
            (AfterC2, 0xa0..=0xbf) => {
                out.extend([0xc2, byte]);
                Text
            }
            (Escape, b'[') | (Parameters, b' '..=b'?') => Parameters,
            (Escape, b']' | b'P' | b'X' | b'^' | b'_') => Payload,
            (Escape, b' '..=b'/') => Escape,
            (Escape | Parameters, b'0'..=b'~') => Text,
            (Payload, _) if byte != b'\n' => Payload,
            (_, 0xc2) => AfterC2,
            _ => {
                if is_text(byte) {
                    out.push(byte);
                }
                Text
            }
        };
    }
}

/// Returns a text without its escape sequences and control characters. Tabs and line breaks stay.
pub fn plain(text: &str) -> String {
    String::from_utf8_lossy(&Plain::default().push(text.as_bytes())).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_go_and_text_stays() {
        for (text, expected) in [
            ("\x1b[1;31mred\x1b[0m é © 日本\tx\n", "red é © 日本\tx\n"),
            ("a\x1b]52;c;Zm9v\x07b\x1b]8;;url\x1b\\c", "abc"),
            ("a\x1b]0;never ended\nb", "a\nb"),
            ("a\r\nb\rc\x08\x07\x00\x7f", "a\nb\nc"),
            ("a\u{9b}2Jb\x1b(Bc\x1bcd", "a2Jbcd"),
        ] {
            assert_eq!(plain(text), expected);
        }
    }

    #[test]
    fn no_control_survives_any_bytes_in_any_chunks() {
        let mut random = fastrand::Rng::with_seed(3);
        let alphabet = b"\x1b\x1b[]P\\\x07\r\n;1ma\xc2\xc2\x9b\xa9\xe2\x00";
        for _ in 0..5000 {
            let bytes: Vec<u8> = (0..30).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let mut stream = Plain::default();
            let out: Vec<u8> = bytes.chunks(random.usize(1..9)).flat_map(|chunk| stream.push(chunk)).collect();
            assert_eq!(out, Plain::default().push(&bytes));
            assert!(!String::from_utf8_lossy(&out).contains(|letter: char| letter.is_control() && letter != '\n'));
        }
    }
}
