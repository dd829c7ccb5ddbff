//! CEL device selectors: compiled once, and evaluated once for each device.

mod evaluator;
mod functions;
mod meter;
mod table;
#[cfg(test)]
mod tests;

use std::cell::{LazyCell, OnceCell, RefCell};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use basalt_api::{DeviceSelector, Text};
use basalt_model::Interner;

use self::evaluator::{Evaluator, Failure, Program};
use crate::device::Device;

/// Hands out one [`Selector`] for each distinct expression.
#[derive(Clone, Default)]
pub(crate) struct Selectors {
    known: Interner<Selector>,
    evaluator: Rc<LazyCell<Evaluator>>,
}

impl Selectors {
    /// A selector of a kind other than CEL reads as an empty expression, which is refused.
    pub(crate) fn intern(&mut self, selectors: &[DeviceSelector]) -> Vec<Rc<Selector>> {
        let intern = |selector: &DeviceSelector| {
            self.known.intern(Selector {
                expression: selector.cel.as_ref().map(|cel| cel.expression.clone()).unwrap_or_default(),
                evaluator: self.evaluator.clone(),
                program: OnceCell::new(),
                too_costly: OnceCell::new(),
                answers: RefCell::default(),
                errors: RefCell::default(),
            })
        };
        selectors.iter().map(intern).collect()
    }
}

#[derive(Clone)]
pub(crate) struct Selector {
    expression: Text,
    evaluator: Rc<LazyCell<Evaluator>>,
    program: OnceCell<Result<Program, Text>>,
    /// Once it has run out of budget on one device, it is tried on no other.
    too_costly: OnceCell<Text>,
    /// By [`Device::slot`], with the serial number of the device that was asked about.
    answers: RefCell<Vec<Option<(u32, Answer)>>>,
    errors: RefCell<Vec<Text>>,
}

#[derive(Clone, Copy)]
enum Answer {
    Selects(bool),
    /// An index into [`Selector::errors`].
    Error(u8),
}

impl Selector {
    fn program(&self) -> Result<&Program, Text> {
        let compiled = self.program.get_or_init(|| self.evaluator.compile(&self.expression));
        compiled.as_ref().and_then(|program| self.too_costly.get().map_or(Ok(program), Err)).map_err(Text::clone)
    }

    /// Why it cannot be evaluated on any device.
    pub(crate) fn fault(&self) -> Option<Text> {
        self.program().err()
    }

    pub(crate) fn selects(&self, device: &Device) -> Result<bool, Text> {
        let mut answers = self.answers.borrow_mut();
        if answers.len() <= device.slot {
            answers.resize(device.slot + 1, None);
        }
        let answer = match answers[device.slot] {
            Some((serial, answer)) if serial == device.serial => answer,
            _ => answers[device.slot].insert((device.serial, self.evaluate(device)?)).1,
        };
        match answer {
            Answer::Selects(selects) => Ok(selects),
            Answer::Error(index) => Err(self.errors.borrow()[usize::from(index)].clone()),
        }
    }

    fn evaluate(&self, device: &Device) -> Result<Answer, Text> {
        match self.evaluator.run(self.program()?, &device.id.driver, device.spec()) {
            Ok(selects) => Ok(Answer::Selects(selects)),
            Err(Failure::Cost(message)) => Err(self.too_costly.get_or_init(|| message).clone()),
            Err(Failure::Error(message)) => {
                let mut errors = self.errors.borrow_mut();
                let index = errors.iter().position(|known| *known == message).unwrap_or(errors.len());
                // Past 256 different messages, the first stands for the rest.
                let index = u8::try_from(index).unwrap_or(0);
                if usize::from(index) == errors.len() {
                    errors.push(message);
                }
                Ok(Answer::Error(index))
            }
        }
    }
}

/// Whether the device passes every selector. Those after the first that it fails are not evaluated.
pub(crate) fn all_select<'a>(
    selectors: impl IntoIterator<Item = &'a Rc<Selector>>,
    device: &Device,
) -> Result<bool, Text> {
    let mut answers = selectors.into_iter().map(|selector| selector.selects(device));
    answers.find(|answer| *answer != Ok(true)).unwrap_or(Ok(true))
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        self.expression == other.expression
    }
}

impl Eq for Selector {}

impl Hash for Selector {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.expression.hash(state);
    }
}
