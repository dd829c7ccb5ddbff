//! Cuts answers into objects as their bytes arrive, so that no long list is ever held whole.

/// Finds the items of a JSON list: the objects in an array of the top-level object.
#[derive(Default)]
pub(super) struct Items {
    /// The list without its items.
    envelope: Vec<u8>,
    /// The start of an item that the last chunk cut short.
    partial: Vec<u8>,
    depth: usize,
    in_array: bool,
    in_string: bool,
    escaped: bool,
}

impl Items {
    pub(super) fn push(&mut self, chunk: &[u8], mut found: impl FnMut(&[u8])) {
        let mut start = 0;
        for (at, &byte) in chunk.iter().enumerate() {
            let was_in_item = self.in_item();
            let was_between = self.between_items();
            self.step(byte);
            match (was_in_item, self.in_item()) {
                (true, true) => {}
                (false, true) => start = at,
                (true, false) => complete(&mut self.partial, &chunk[start..=at], &mut found),
                (false, false) if was_between && self.between_items() => {}
                (false, false) => self.envelope.push(byte),
            }
        }
        if self.in_item() {
            self.partial.extend_from_slice(&chunk[start..]);
        }
    }

    /// Valid JSON only if the whole list was pushed.
    pub(super) fn envelope(&self) -> &[u8] {
        &self.envelope
    }

    fn in_item(&self) -> bool {
        self.in_array && self.depth > 2
    }

    fn between_items(&self) -> bool {
        self.in_array && self.depth == 2
    }

    fn step(&mut self, byte: u8) {
        match (self.in_string, byte) {
            (true, _) if self.escaped => self.escaped = false,
            (true, b'\\') => self.escaped = true,
            (_, b'"') => self.in_string = !self.in_string,
            (false, b'{' | b'[') => {
                self.depth += 1;
                if self.depth == 2 {
                    self.in_array = byte == b'[';
                }
            }
            (false, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

/// Finds the lines of a watch.
#[derive(Default)]
pub(super) struct Lines {
    partial: Vec<u8>,
}

impl Lines {
    pub(super) fn push(&mut self, chunk: &[u8], mut found: impl FnMut(&[u8])) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', chunk) {
            complete(&mut self.partial, &chunk[start..end], &mut found);
            start = end + 1;
        }
        self.partial.extend_from_slice(&chunk[start..]);
    }
}

fn complete(partial: &mut Vec<u8>, tail: &[u8], found: &mut impl FnMut(&[u8])) {
    if partial.is_empty() {
        found(tail);
    } else {
        partial.extend_from_slice(tail);
        found(partial);
        partial.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_out_whole_wherever_the_chunks_end() {
        let items = [r#"{"a":"}]\"{","b":[{"c":[]}]}"#, r#"{"path":"c:\\"}"#, "{}"];
        let list = format!(r#"{{"kind":"[List{{","items":[ {} ],"metadata":{{"x":[{{}}]}}}}"#, items.join(",\n"));
        for size in 1..=list.len() {
            let (mut splitter, mut found) = (Items::default(), Vec::new());
            list.as_bytes().chunks(size).for_each(|chunk| splitter.push(chunk, |item| found.push(item.to_vec())));
            assert_eq!(found, items.map(str::as_bytes));
            assert_eq!(splitter.envelope(), br#"{"kind":"[List{","items":[],"metadata":{"x":[{}]}}"#);
        }
    }

    #[test]
    fn lines_come_out_whole_wherever_the_chunks_end() {
        let text = b"one\ntwo two\ncut sh";
        for size in 1..=text.len() {
            let (mut splitter, mut found) = (Lines::default(), Vec::new());
            text.chunks(size).for_each(|chunk| splitter.push(chunk, |line| found.push(line.to_vec())));
            assert_eq!(found, [&b"one"[..], b"two two"]);
        }
    }
}
