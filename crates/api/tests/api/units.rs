use std::time::Duration;

use basalt_api::{Quantity, Time, format_duration, parse_duration};

fn quantity(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn quantities_are_exact() {
    for (text, nanos) in [
        ("1.", 1_000_000_000),
        (".5", 500_000_000),
        ("+100m", 100_000_000),
        ("-1.5", -1_500_000_000),
        ("1.5Ki", 1_536_000_000_000),
        ("1E", 10_i128.pow(27)),
        ("1E3", 10_i128.pow(12)),
        ("1Ei", (1 << 60) * 1_000_000_000),
        ("9007199254740993", 9_007_199_254_740_993_000_000_000),
        ("0.0000000001", 1),
        ("1e-99999999999", 1),
        ("0e99999999999", 0),
        ("0.5000000000000000000000000000000000000000000000001Ki", 512_000_000_001),
    ] {
        assert_eq!(quantity(text).nanos(), nanos, "{text}");
    }
}

#[test]
fn quantities_round_up_and_saturate() {
    assert_eq!((quantity("0.1m").milli(), quantity("100m").whole(), quantity("2").whole()), (1, 1, 2));
    for absurd in ["8Ei", "1e400", "1e99999999999", &"9".repeat(500)] {
        assert_eq!(quantity(absurd).whole(), i128::from(i64::MAX), "{absurd}");
    }
    assert_eq!(Quantity::MAX.saturating_add(Quantity::MAX), Quantity::MAX);
}

#[test]
fn malformed_quantities_are_refused() {
    for text in ["", ".", "1K", "--1", "1.2.3", "1 Gi", "Gi", "1e", "1e1.5", "1GB", "٣"] {
        assert!(text.parse::<Quantity>().is_err(), "{text}");
    }
}

#[test]
fn quantities_print_in_a_short_form_that_reads_back() {
    for (text, printed) in
        [("6000m", "6"), ("0.5", "500m"), ("8192Mi", "8Gi"), ("1e9", "1G"), ("1.5Gi", "1536Mi"), ("1000Gi", "1000Gi")]
    {
        assert_eq!(quantity(text).to_string(), printed);
    }
    for nanos in (0..90).flat_map(|shift| [1_i128 << shift, -(1_000_000_000 << shift), 3 << shift]) {
        let value = Quantity::from_nanos(nanos);
        assert_eq!(quantity(&value.to_string()), value);
    }
}

#[test]
fn numbers_on_the_wire_are_quantities() {
    let read: Vec<Quantity> = serde_json::from_str(r#"[2, 0.1, "2", 1e3]"#).unwrap();
    assert_eq!(read, ["2", "100m", "2", "1k"].map(quantity));
}

#[test]
fn durations_follow_go() {
    for (text, millis) in [("0", 0), ("1h30m", 5_400_000), ("1.5h", 5_400_000), ("250ms", 250), ("2000µs", 2)] {
        assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
    }
    for text in ["", "5", "1d", "-5m", "h", "1h 30m", "1h30", "9999999999h"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
    assert_eq!(format_duration(Duration::from_millis(3_605_250)), "1h5s250ms");
}

#[test]
fn times_read_any_offset_and_saturate() {
    let time: Time = "2025-01-01T01:00:00.5+01:00".parse().unwrap();
    assert_eq!(time.to_string(), "2025-01-01T00:00:00.5Z");
    assert_eq!(time + Duration::MAX, Time::MAX);
    assert_eq!(Time::EPOCH.since(time), Duration::ZERO);
    assert!(Time::MAX.to_string().starts_with("9999-"));
}
