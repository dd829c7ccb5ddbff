//! Which positions of a table changed since a given moment, in constant space and in time proportional to the answer.

#[derive(Clone, Copy, Default)]
struct Link {
    stamp: u64,
    older: Option<usize>,
    newer: Option<usize>,
}

/// A list of positions, most recently changed first.
#[derive(Clone, Default)]
pub(crate) struct Recency {
    links: Vec<Link>,
    newest: Option<usize>,
    clock: u64,
}

impl Recency {
    pub(crate) fn clock(&self) -> u64 {
        self.clock
    }

    pub(crate) fn touch(&mut self, position: usize) {
        if self.links.len() <= position {
            self.links.resize(position + 1, Link::default());
        }
        self.clock += 1;
        let Link { older, newer, .. } = self.links[position];
        if self.newest == Some(position) {
            self.links[position].stamp = self.clock;
            return;
        }
        if let Some(newer) = newer {
            self.links[newer].older = older;
        }
        if let Some(older) = older {
            self.links[older].newer = newer;
        }
        if let Some(newest) = self.newest {
            self.links[newest].newer = Some(position);
        }
        self.links[position] = Link { stamp: self.clock, older: self.newest, newer: None };
        self.newest = Some(position);
    }

    pub(crate) fn since(&self, moment: u64) -> impl Iterator<Item = usize> + Clone {
        std::iter::successors(self.newest, |position| self.links[*position].older)
            .take_while(move |position| self.links[*position].stamp > moment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_changed_position_is_listed_once() {
        let mut recency = Recency::default();
        for index in [0, 1, 2, 3] {
            recency.touch(index);
        }
        let moment = recency.clock();
        for index in [2, 0, 2, 2] {
            recency.touch(index);
        }
        assert_eq!(recency.since(moment).collect::<Vec<_>>(), [2, 0]);
        assert_eq!(recency.since(0).collect::<Vec<_>>(), [2, 0, 3, 1]);
    }
}
