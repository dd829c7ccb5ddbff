//! Kubernetes' functions for quantities, semantic versions and regular expressions.

use std::cmp::Ordering;
use std::sync::Arc;

use basalt_api::Quantity;
use cel::common::value::CowVal;
use cel::objects::Opaque;
use cel::{Context, DeclarationError, ExecutionError, FunctionContext, Value};
use regex::{Regex, RegexBuilder};
use semver::{BuildMetadata, Version};

/// Stands in for `matches`, as the library's puts no useful limit on a pattern.
pub(super) const MATCHES: &str = "@matches";
const LARGEST_PATTERN: usize = 1 << 20;
const NANOS: i128 = 1_000_000_000;

pub(super) type Raw =
    Box<dyn for<'a, 'b> Fn(&mut FunctionContext<'a, 'b>) -> Result<CowVal<'a, 'b>, ExecutionError> + Send + Sync>;

/// Takes the function's name, and its receiver and arguments.
type Family = fn(&str, &[Value]) -> Result<Value, String>;

const FAMILIES: [(&[&str], Family); 6] = [
    (&["quantity", "isQuantity"], make_quantity),
    (&["sign", "isInteger", "asInteger", "asApproximateFloat", "add", "sub"], use_quantity),
    (&["semver", "isSemver"], make_version),
    (&["major", "minor", "patch"], use_version),
    (&["compareTo", "isGreaterThan", "isLessThan"], compare),
    (&[MATCHES, "find", "findAll"], search),
];

#[derive(Debug, PartialEq, Eq)]
struct Amount(Quantity);

impl Opaque for Amount {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Quantity"
    }
}

/// Without its build metadata, which takes no part in comparisons.
#[derive(Debug, PartialEq, Eq)]
struct Semver(Version);

impl Opaque for Semver {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Semver"
    }
}

pub(super) fn declare(context: &mut Context<'_, '_>) -> Result<(), DeclarationError> {
    for (names, family) in FAMILIES {
        for name in names {
            let function: Raw = Box::new(move |call| {
                let operands = call.this.iter().chain(&call.args).map(|operand| Value::try_from(operand.as_ref()));
                let result = family(name, &operands.collect::<Result<Vec<_>, _>>()?);
                let result =
                    result.map_err(|error| ExecutionError::function_error(name.trim_start_matches('@'), error));
                result?.try_into().map(CowVal::Owned)
            });
            context.add_function(name, function)?;
        }
    }
    Ok(())
}

pub(super) fn quantity(quantity: Quantity) -> Value {
    Value::Opaque(Arc::new(Amount(quantity)))
}

pub(super) fn version(text: &str) -> Result<Value, String> {
    let version = Version::parse(text).map_err(|error| format!("{text:?} is not a semantic version: {error}"))?;
    Ok(Value::Opaque(Arc::new(Semver(Version { build: BuildMetadata::EMPTY, ..version }))))
}

fn mistyped() -> String {
    "no overload takes these arguments".into()
}

fn opaque<T: Opaque>(value: &Value) -> Result<&T, String> {
    match value {
        Value::Opaque(value) => value.downcast_ref().ok_or_else(mistyped),
        _ => Err(mistyped()),
    }
}

fn make_quantity(name: &str, operands: &[Value]) -> Result<Value, String> {
    let [Value::String(text)] = operands else { return Err(mistyped()) };
    let parsed = text.parse().map(quantity).map_err(|error| error.to_string());
    if name == "isQuantity" { Ok(parsed.is_ok().into()) } else { parsed }
}

fn use_quantity(name: &str, operands: &[Value]) -> Result<Value, String> {
    let (this, arguments) = operands.split_first().ok_or_else(mistyped)?;
    let Amount(this) = *opaque(this)?;
    let integer = i64::try_from(this.whole()).ok().filter(|_| this.nanos() % NANOS == 0);
    let operand = |value: &Value| match value {
        Value::Int(whole) => Ok(Quantity::from_whole(*whole)),
        other => opaque(other).map(|Amount(amount)| *amount),
    };
    Ok(match (name, arguments) {
        ("sign", []) => Value::Int(this.nanos().signum() as i64),
        ("isInteger", []) => integer.is_some().into(),
        ("asInteger", []) => Value::Int(integer.ok_or_else(|| format!("{this} is not an integer"))?),
        ("asApproximateFloat", []) => Value::Float(this.nanos() as f64 / NANOS as f64),
        ("add", [other]) => quantity(this.saturating_add(operand(other)?)),
        ("sub", [other]) => quantity(this.saturating_sub(operand(other)?)),
        _ => return Err(mistyped()),
    })
}

fn make_version(name: &str, operands: &[Value]) -> Result<Value, String> {
    let parsed = match operands {
        [Value::String(text)] | [Value::String(text), Value::Bool(false)] => version(text),
        [Value::String(text), Value::Bool(true)] => version(&normalised(text)),
        _ => return Err(mistyped()),
    };
    if name == "isSemver" { Ok(parsed.is_ok().into()) } else { parsed }
}

/// Drops a leading `v` and leading zeros, and fills in a missing minor or patch number.
fn normalised(text: &str) -> String {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let plain = |number: &str| number.parse::<u64>().map_or_else(|_| number.to_owned(), |number| number.to_string());
    let mut numbers: Vec<String> = numbers.split('.').map(plain).collect();
    if suffix.is_empty() && numbers.len() < 3 {
        numbers.resize(3, "0".into());
    }
    numbers.join(".") + suffix
}

fn use_version(name: &str, operands: &[Value]) -> Result<Value, String> {
    let [this] = operands else { return Err(mistyped()) };
    let Semver(version) = opaque(this)?;
    let number = match name {
        "major" => version.major,
        "minor" => version.minor,
        _ => version.patch,
    };
    i64::try_from(number).map(Value::Int).map_err(|error| error.to_string())
}

fn compare(name: &str, operands: &[Value]) -> Result<Value, String> {
    let [left, right] = operands else { return Err(mistyped()) };
    let order = match opaque(left) {
        Ok(Amount(left)) => left.cmp(&opaque::<Amount>(right)?.0),
        Err(_) => opaque::<Semver>(left)?.0.cmp(&opaque::<Semver>(right)?.0),
    };
    Ok(match name {
        "isGreaterThan" => (order == Ordering::Greater).into(),
        "isLessThan" => (order == Ordering::Less).into(),
        _ => Value::Int(order as i64),
    })
}

fn search(name: &str, operands: &[Value]) -> Result<Value, String> {
    let [Value::String(text), Value::String(pattern), rest @ ..] = operands else { return Err(mistyped()) };
    let pattern: Regex =
        RegexBuilder::new(pattern).size_limit(LARGEST_PATTERN).build().map_err(|error| error.to_string())?;
    let mut found = pattern.find_iter(text).map(|found| Value::from(found.as_str()));
    Ok(match (name, rest) {
        (MATCHES, []) => found.next().is_some().into(),
        ("find", []) => found.next().unwrap_or_else(|| "".into()),
        ("findAll", []) => Value::List(Arc::new(found.collect())),
        ("findAll", [Value::Int(most)]) => {
            Value::List(Arc::new(found.take(usize::try_from(*most).unwrap_or(usize::MAX)).collect()))
        }
        _ => return Err(mistyped()),
    })
}
