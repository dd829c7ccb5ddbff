//! Runs users' expressions within limits of length, nesting, cost and stack.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use basalt_api::{Device, Text};
use cel::{Context, Env, ExecutionError, IdedExpr, Value, extensions};

use super::meter::{self, BUDGET, Meter};
use super::{functions, table};

/// The API server's limit.
const LONGEST_EXPRESSION: usize = 10 * 1024;
pub(super) const DEEPEST_NESTING: u16 = 32;
/// The parser and the interpreter recurse, and in an unoptimised build their frames are large.
const STACK_PER_LEVEL: usize = 512 * 1024;
const LONGEST_MESSAGE: usize = 200;

pub(super) struct Evaluator {
    env: Arc<Env>,
    context: Context<'static, 'static>,
    meter: Meter,
}

#[derive(Clone)]
pub(super) struct Program {
    tree: IdedExpr,
    depth: usize,
}

#[derive(Debug, PartialEq)]
pub(super) enum Failure {
    Cost(Text),
    Error(Text),
}

impl Default for Evaluator {
    fn default() -> Self {
        let mut env = Env::stdlib();
        let extended = env.add_extension(extensions::strings).and_then(|()| env.add_extension(extensions::lists));
        let (env, meter) = (Arc::new(env), Meter::default());
        let mut context = Context::with_env(env.clone());
        let declared =
            extended.and_then(|()| meter.declare(&mut context)).and_then(|()| functions::declare(&mut context));
        declared.expect("the functions have distinct names");
        Self { env, context, meter }
    }
}

impl Evaluator {
    pub(super) fn compile(&self, expression: &str) -> Result<Program, Text> {
        if expression.is_empty() {
            return Err("it has no CEL expression".into());
        }
        if expression.len() > LONGEST_EXPRESSION {
            return Err(format!("it is longer than {LONGEST_EXPRESSION} bytes").into());
        }
        sheltered(2 * usize::from(DEEPEST_NESTING), || {
            let parser = self.env.parser().max_recursion_depth(DEEPEST_NESTING).enable_ident_escape_syntax(true);
            let mut tree = parser.parse(expression).map_err(|failure| {
                failure.errors.first().map_or_else(|| "it cannot be parsed".into(), |error| error.msg.clone())
            })?;
            let depth = meter::instrument(&mut tree)?;
            Ok(Program { tree, depth })
        })
    }

    pub(super) fn run(&self, program: &Program, driver: &str, device: &Device) -> Result<bool, Failure> {
        self.meter.refill();
        let result = sheltered(program.depth, || {
            let mut scope = self.context.new_inner_scope();
            scope.add_variable_as_val("device", Box::new(table::of_device(driver, device)));
            match Value::resolve(&program.tree, &scope) {
                Ok(Value::Bool(selects)) => Ok(selects),
                Ok(other) => Err(format!("its result is of type {}, not bool", other.type_of())),
                Err(ExecutionError::UndeclaredReference(name)) => Err(meter::unsupported(&name)),
                Err(error) => Err(error.to_string()),
            }
        });
        if self.meter.is_overdrawn() {
            return Err(Failure::Cost(format!("it costs more than {BUDGET} steps on one device").into()));
        }
        result.map_err(Failure::Error)
    }
}

/// Gives the work the stack for that many levels, and keeps a panic in the library from ending the scheduler.
fn sheltered<T>(levels: usize, work: impl FnOnce() -> Result<T, String>) -> Result<T, Text> {
    let stack = levels * STACK_PER_LEVEL;
    let result = stacker::maybe_grow(stack, stack, || catch_unwind(AssertUnwindSafe(work)));
    let result = result.unwrap_or_else(|_| Err("the CEL library failed on it".into()));
    result.map_err(|message| message.chars().take(LONGEST_MESSAGE).collect())
}
