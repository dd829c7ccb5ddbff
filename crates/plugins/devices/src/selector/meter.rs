//! Bounds an expression's cost, which the library does not: every value that it makes is paid for by its size.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, ListExpr, LiteralValue};
use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString};
use cel::common::value::Val;
use cel::{Context, DeclarationError, IdedExpr};

use super::evaluator::DEEPEST_NESTING;
use super::functions::{self, MATCHES};

pub(super) const BUDGET: usize = 20_000;
const BYTES_PER_STEP: usize = 32;
const STEPS_PER_PATTERN: usize = 200;
/// Macros and chains of `&&` add levels to those that the parser counts.
const DEEPEST_TREE: usize = 4 * DEEPEST_NESTING as usize;

/// The variable in which the library's macros gather their result.
const ACCUMULATOR: &str = "@result";
const NAMESPACED: [&str; 5] =
    ["optional.of", "optional.ofNonZeroValue", "optional.none", "strings.quote", "lists.range"];
const MISSING_MACROS: [&str; 8] =
    ["all", "exists", "existsOne", "transformList", "transformMap", "transformMapEntry", "optMap", "optFlatMap"];

/// How a value is paid for. Each is a function that returns its argument. Users cannot spell their names.
#[derive(Clone, Copy)]
enum Tariff {
    Linear,
    /// For the operands of functions whose work or result is a product of sizes.
    Quadratic,
    /// For a regular expression, which has to be compiled.
    Pattern,
}

impl Tariff {
    fn function(self) -> &'static str {
        match self {
            Self::Linear => "@linear",
            Self::Quadratic => "@quadratic",
            Self::Pattern => "@pattern",
        }
    }

    fn price(self, size: usize) -> usize {
        match self {
            Self::Linear => size,
            Self::Quadratic => size.saturating_mul(size),
            Self::Pattern => size.saturating_mul(STEPS_PER_PATTERN),
        }
    }

    fn of_operands(function: &str) -> Option<Self> {
        match function {
            "replace" | "join" | "distinct" | "indexOf" | "lastIndexOf" => Some(Self::Quadratic),
            MATCHES | "find" | "findAll" => Some(Self::Pattern),
            _ => None,
        }
    }

    fn apply(self, node: &mut IdedExpr) {
        let call = CallExpr { func_name: self.function().into(), target: None, args: vec![mem::take(node)] };
        node.expr = Expr::Call(call);
    }
}

#[derive(Default)]
pub(super) struct Meter {
    spent: Arc<AtomicUsize>,
}

impl Meter {
    pub(super) fn declare(&self, context: &mut Context<'_, '_>) -> Result<(), DeclarationError> {
        [Tariff::Linear, Tariff::Quadratic, Tariff::Pattern].into_iter().try_for_each(|tariff| {
            let spent = self.spent.clone();
            let pay: functions::Raw = Box::new(move |call| {
                let value = call.args.pop().ok_or_else(|| call.error("no value"))?;
                let total = spent.load(Relaxed).saturating_add(tariff.price(size(value.as_ref())));
                spent.store(total, Relaxed);
                if total > BUDGET { Err(call.error("too costly")) } else { Ok(value) }
            });
            context.add_function(tariff.function(), pay)
        })
    }

    pub(super) fn refill(&self) {
        self.spent.store(0, Relaxed);
    }

    pub(super) fn is_overdrawn(&self) -> bool {
        self.spent.load(Relaxed) > BUDGET
    }
}

fn size(value: &dyn Val) -> usize {
    let inner = if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len() / BYTES_PER_STEP
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len() / BYTES_PER_STEP
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| size(item.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, item)| size(key.inner()) + size(item.as_ref())).sum()
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::inner).map_or(0, size)
    };
    1 + inner
}

pub(super) fn unsupported(name: &str) -> String {
    format!("basalt does not support {name:?} in CEL")
}

/// Makes the expression pay as it goes, and returns its depth.
pub(super) fn instrument(tree: &mut IdedExpr) -> Result<usize, String> {
    let mut deepest = 0;
    visit(tree, 1, &mut deepest)?;
    Ok(deepest)
}

/// Returns whether the node works on a macro's accumulator. The library knows such steps by their shape, so they stay
/// as they are, and only what goes into them is paid for. So it is with the literals of lists.
fn visit(node: &mut IdedExpr, depth: usize, deepest: &mut usize) -> Result<bool, String> {
    if depth > DEEPEST_TREE {
        return Err(format!("it is nested more than {DEEPEST_TREE} deep once its macros are expanded"));
    }
    *deepest = depth.max(*deepest);
    expand_bind(node);
    let mut descend = |child: &mut IdedExpr| visit(child, depth + 1, deepest);
    let mut accumulates = false;
    match &mut node.expr {
        Expr::Ident(name) => accumulates = name == ACCUMULATOR,
        Expr::Literal(_) => {}
        Expr::Select(select) => _ = descend(&mut select.operand)?,
        Expr::Call(call) => {
            resolve_name(call)?;
            let tariff = Tariff::of_operands(&call.func_name);
            for operand in call.target.as_deref_mut().into_iter().chain(&mut call.args) {
                accumulates |= descend(operand)?;
                tariff.into_iter().for_each(|tariff| tariff.apply(operand));
            }
        }
        Expr::List(list) if list.elements.is_empty() => {}
        Expr::List(list) => {
            list.elements.iter_mut().try_for_each(|element| descend(element).map(drop))?;
            return Ok(false);
        }
        Expr::Map(map) => {
            for entry in &mut map.entries {
                let EntryExpr::MapEntry(entry) = &mut entry.expr else { return Err(unsupported("a message")) };
                descend(&mut entry.key)?;
                descend(&mut entry.value)?;
            }
        }
        Expr::Comprehension(each) => {
            for part in [&mut each.iter_range, &mut each.accu_init, &mut each.loop_step, &mut each.result] {
                descend(part)?;
            }
            // `all` and `exists` carry on past an error in a step, but not past one in their condition.
            if !matches!(each.loop_cond.expr, Expr::Literal(_)) {
                Tariff::Linear.apply(&mut each.loop_cond);
            }
        }
        Expr::Struct(_) | Expr::Unspecified => return Err(unsupported("a message")),
    }
    if !accumulates {
        Tariff::Linear.apply(node);
    }
    Ok(accumulates)
}

fn target_name(call: &CallExpr) -> Option<&str> {
    match &call.target.as_ref()?.expr {
        Expr::Ident(name) => Some(name),
        _ => None,
    }
}

fn resolve_name(call: &mut CallExpr) -> Result<(), String> {
    let qualified = target_name(call).map(|namespace| format!("{namespace}.{}", call.func_name));
    if let Some(name) = qualified.filter(|name| NAMESPACED.contains(&name.as_str())) {
        (call.func_name, call.target) = (name, None);
    } else if call.func_name == "matches" {
        call.func_name = MATCHES.into();
    } else if MISSING_MACROS.contains(&call.func_name.as_str()) {
        return Err(format!("{} with {} arguments", unsupported(&call.func_name), call.args.len()));
    }
    Ok(())
}

/// `cel.bind(name, value, body)` is a loop over nothing, whose accumulator is the name.
fn expand_bind(node: &mut IdedExpr) {
    let Expr::Call(call) = &mut node.expr else { return };
    if call.func_name == "bind"
        && target_name(call) == Some("cel")
        && let [IdedExpr { expr: Expr::Ident(name), .. }, value, body] = call.args.as_mut_slice()
    {
        let bare = |expr| IdedExpr { id: 0, expr };
        node.expr = Expr::Comprehension(Box::new(ComprehensionExpr {
            iter_range: bare(Expr::List(ListExpr::default())),
            iter_var: "@unused".into(),
            iter_var2: None,
            accu_var: mem::take(name),
            accu_init: mem::take(value),
            loop_cond: bare(Expr::Literal(LiteralValue::Boolean(false.into()))),
            loop_step: bare(Expr::Literal(LiteralValue::Null)),
            result: mem::take(body),
        }));
    }
}
