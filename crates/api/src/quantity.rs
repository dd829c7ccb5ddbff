//! Kubernetes quantities, held exactly.

use std::collections::BTreeMap;
use std::fmt;
use std::num::IntErrorKind;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Text;

pub type ResourceList = BTreeMap<Text, Quantity>;

/// An amount in units of 10⁻⁹. It saturates at ±`i64::MAX` whole units.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
// Aligned to 16 bytes, it would pad every claim and volume.
#[repr(Rust, packed(8))]
pub struct Quantity(i128);

const MILLI: i128 = 1_000_000;
const WHOLE: i128 = 1_000_000_000;
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// Powers of 1000, from 10⁻⁹ up.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

impl Quantity {
    pub const ZERO: Quantity = Quantity(0);
    pub const MAX: Quantity = Quantity(i64::MAX as i128 * WHOLE);

    pub fn from_nanos(nanos: i128) -> Self {
        Self(nanos.clamp(-Self::MAX.0, Self::MAX.0))
    }

    pub fn from_milli(milli: impl Into<i128>) -> Self {
        Self::from_nanos(milli.into().saturating_mul(MILLI))
    }

    pub fn from_whole(whole: impl Into<i128>) -> Self {
        Self::from_nanos(whole.into().saturating_mul(WHOLE))
    }

    pub fn nanos(self) -> i128 {
        self.0
    }

    /// Thousandths, rounded up.
    pub fn milli(self) -> i128 {
        (self.0 + MILLI - 1).div_euclid(MILLI)
    }

    /// Whole units, rounded up.
    pub fn whole(self) -> i128 {
        (self.0 + WHOLE - 1).div_euclid(WHOLE)
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    pub fn saturating_add(self, other: Quantity) -> Quantity {
        Self::from_nanos(self.0 + other.0)
    }

    pub fn saturating_sub(self, other: Quantity) -> Quantity {
        Self::from_nanos(self.0 - other.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity such as 2, 500m or 8Gi")]
pub struct QuantityError(Text);

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        parse(text.trim()).ok_or_else(|| QuantityError(text.into()))
    }
}

fn parse(text: &str) -> Option<Quantity> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || whole.len() + fraction.len() == 0 {
        return None;
    }
    let (factor, exponent) = scale(suffix)?;
    let digits = whole.bytes().chain(fraction.bytes()).rev().map(|digit| i128::from(digit - b'0'));
    let nanos = multiply(digits, factor, exponent + 9 - i64::try_from(fraction.len()).ok()?);
    Some(Quantity::from_nanos(if text.starts_with('-') { -nanos } else { nanos }))
}

/// A suffix as a binary factor and a power of ten.
fn scale(suffix: &str) -> Option<(i128, i64)> {
    if let Some(index) = DECIMAL.iter().position(|known| *known == suffix) {
        return Some((1, 3 * index as i64 - 9));
    }
    if let Some(index) = BINARY.iter().position(|known| *known == suffix) {
        return Some((1024 << (10 * index), 0));
    }
    let exponent = match suffix.strip_prefix(['e', 'E'])?.parse::<i32>() {
        Ok(exponent) => exponent,
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => i32::MAX,
        Err(error) if *error.kind() == IntErrorKind::NegOverflow => i32::MIN,
        Err(_) => return None,
    };
    Some((1, exponent.into()))
}

/// `digits` (lowest first) × `factor` × 10^`exponent`, rounded up. Long multiplication keeps it exact at any length.
fn multiply(mut digits: impl Iterator<Item = i128>, factor: i128, mut exponent: i64) -> i128 {
    let (mut total, mut carry, mut inexact) = (0_i128, 0, false);
    loop {
        match digits.next() {
            Some(digit) => carry += digit * factor,
            None if carry == 0 => return total.saturating_add(inexact.into()),
            None => {}
        }
        let digit = carry % 10;
        match u32::try_from(exponent.min(38)) {
            Ok(power) => total = total.saturating_add(digit.saturating_mul(10_i128.pow(power))),
            Err(_) => inexact |= digit != 0,
        }
        carry /= 10;
        exponent += 1;
    }
}

/// How often `base` divides `value`, up to `most` times, and what is left.
fn reduce(mut value: i128, base: i128, most: usize) -> (i128, usize) {
    let mut times = 0;
    while times < most && value % base == 0 {
        value /= base;
        times += 1;
    }
    (value, times)
}

impl fmt::Display for Quantity {
    /// Takes the decimal or the binary suffix, whichever leaves the smaller number.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0");
        }
        let (decimal, thousands) = reduce(self.0, 1000, DECIMAL.len() - 1);
        if self.0 % WHOLE == 0 {
            let (binary, steps) = reduce(self.0 / WHOLE, 1024, BINARY.len());
            if steps > 0 && binary.abs() < decimal.abs() {
                return write!(f, "{binary}{}", BINARY[steps - 1]);
            }
        }
        write!(f, "{decimal}{}", DECIMAL[thousands])
    }
}

impl fmt::Debug for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StringOrNumber)
    }
}

struct StringOrNumber;

impl de::Visitor<'_> for StringOrNumber {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity such as 2, 500m or 8Gi")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        Ok(Quantity::from_whole(number))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        Ok(Quantity::from_whole(number))
    }

    /// Goes through the shortest decimal form, so that `0.1` is exactly `100m`.
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_unit<E: de::Error>(self) -> Result<Quantity, E> {
        Ok(Quantity::ZERO)
    }
}
