use serde_json::json;

use super::evaluator::{DEEPEST_NESTING, Evaluator, Failure};

fn evaluate(expression: &str) -> Result<bool, Failure> {
    let device = serde_json::from_value(json!({
        "name": "gpu-0",
        "attributes": {
            "model": {"string": "A100-SXM"},
            "index": {"int": 3},
            "healthy": {"bool": true},
            "firmware": {"version": "1.10.0-rc.1+build5"},
            "ext.io/family": {"string": "ampere"},
        },
        "capacity": {"memory": {"value": "80Gi"}},
    }));
    let evaluator = Evaluator::default();
    let expression = expression.replace("ATTRS", "device.attributes['gpu.io']");
    let program = evaluator.compile(&expression).map_err(Failure::Error)?;
    evaluator.run(&program, "gpu.io", &device.unwrap())
}

fn holds(expressions: &[&str]) {
    for expression in expressions {
        assert_eq!(evaluate(expression), Ok(true), "{expression}");
        assert_eq!(evaluate(&format!("!({expression})")), Ok(false), "{expression}");
    }
}

fn error(expression: &str) -> String {
    match evaluate(expression) {
        Err(Failure::Error(message)) => message.into(),
        other => panic!("{expression} gave {other:?}"),
    }
}

#[test]
fn attributes_are_grouped_by_domain() {
    holds(&[
        "device.driver == 'gpu.io' && !device.allowMultipleAllocations",
        "ATTRS.model == 'A100-SXM' && ATTRS['index'] > 2 && ATTRS.healthy",
        "device.attributes['ext.io'].family == 'ampere' && !has(ATTRS.family)",
        "'model' in ATTRS && 'ext.io' in device.attributes && size(ATTRS) == 4",
        "ATTRS.map(name, name) == ['firmware', 'healthy', 'index', 'model']",
        "ATTRS.?colour.orValue('none') == 'none' && ATTRS.?index == optional.of(3)",
        "ATTRS.colour == 'red' || true",
    ]);
}

#[test]
fn an_unknown_domain_is_empty_and_an_unknown_name_is_an_error() {
    holds(&[
        "device.attributes['other.io'] == {} && !('other.io' in device.attributes)",
        "!has(device.capacity['other.io'].memory)",
    ]);
    assert_eq!(error("ATTRS.colour == 'red'"), "No such key: colour");
}

#[test]
fn quantities_compare_by_value() {
    holds(&[
        "device.capacity['gpu.io'].memory == quantity('81920Mi')",
        "device.capacity['gpu.io'].memory.compareTo(quantity('80G')) == 1",
        "quantity('1').isGreaterThan(quantity('999m')) && quantity('1k').isLessThan(quantity('1Ki'))",
        "quantity('50k').add(20).sub(quantity('100k')).asInteger() == -49980",
        "!quantity('1500m').isInteger() && quantity('1500m').asApproximateFloat() == 1.5",
        "sign(quantity('-1')) == -1 && quantity('0').sign() == 0 && isQuantity('1e3') && !isQuantity('1 G')",
    ]);
    assert!(error("quantity('1500m').asInteger() == 1").contains("not an integer"));
}

#[test]
fn versions_compare_by_precedence() {
    holds(&[
        "ATTRS.firmware.isGreaterThan(semver('1.9.0')) && ATTRS.firmware.isLessThan(semver('1.10.0'))",
        "ATTRS.firmware == semver('1.10.0-rc.1') && ATTRS.firmware.compareTo(semver('1.10.0-rc.1+other')) == 0",
        "[ATTRS.firmware.major(), ATTRS.firmware.minor(), ATTRS.firmware.patch()] == [1, 10, 0]",
        "!isSemver('v1.0') && isSemver('v1.0', true) && semver('v01.2', true) == semver('1.2.0')",
    ]);
    assert!(error("ATTRS.firmware.isLessThan(quantity('1'))").contains("no overload"));
}

#[test]
fn macros_and_text_functions_work() {
    holds(&[
        "cel.bind(gpu, ATTRS, gpu.healthy && cel.bind(gpu, gpu.index, gpu == 3))",
        "[1, 2, 3].exists(n, n == ATTRS.index) && ![1, 2].all(n, n > 1) && [1, 2].exists_one(n, n > 1)",
        "[1, 2, 3].filter(n, n > 1).map(n, n * 2) == [4, 6] && lists.range(3).sortBy(n, -n) == [2, 1, 0]",
        "ATTRS.model.lowerAscii().matches('^a[0-9]+-') && ATTRS.model.find('[0-9]+') == '100'",
        "'a1b2c3'.findAll('[0-9]', 2) == ['1', '2'] && ATTRS.model.split('-').join('/').replace('/', '') == 'A100SXM'",
    ]);
}

#[test]
fn what_cannot_be_evaluated_is_named() {
    assert!(error("ATTRS.model").contains("string, not bool"));
    assert!(error("device.driver ==").contains("Syntax error"));
    assert!(error("isURL('https://example.com')").contains("does not support \"isURL\""));
    assert!(error("ATTRS.all(name, value, name != '')").contains("\"all\" in CEL with 3 arguments"));
    assert!(error(&format!("'{}' == ''", "x".repeat(10_240))).contains("longer than 10240 bytes"));
}

#[test]
fn costly_expressions_are_stopped() {
    let doubled = |seed: &str, step: &str| format!("size([{seed}]{}[0]) > 0", format!(".map(x, {step})").repeat(25));
    let loops = format!("{}true{}", "[1, 2, 3, 4, 5, 6, 7, 8, 9].all(n, ".repeat(12), ")".repeat(12));
    for expression in [
        format!("{loops} || true"),
        loops,
        doubled("'abcdefgh'", "x + x"),
        doubled("[1]", "[x, x]"),
        doubled("'abcdefgh'", "x.replace('', x)"),
        "lists.range(3000).all(n, 'a'.matches('a+'))".into(),
        "size(lists.range(5000).distinct()) > 0".into(),
    ] {
        assert!(matches!(evaluate(&expression), Err(Failure::Cost(_))), "{expression}");
    }
    assert!(error(r"'a'.matches('(\\pL{100}){100}')").contains("size limit"));
}

#[test]
fn deep_expressions_run_or_are_refused_on_a_small_stack() {
    let shapes: [fn(usize) -> String; 7] = [
        |n| format!("{}true{}", "(".repeat(n), ")".repeat(n)),
        |n| format!("{}1{} != 0", "[".repeat(n), "]".repeat(n)),
        |n| format!("{}true{}", "dyn(".repeat(n), ")".repeat(n)),
        |n| format!("{}true{}", "[1].all(n,".repeat(n), ")".repeat(n)),
        |n| format!("{}true", "false?false:".repeat(n)),
        |n| format!("1{} > 0", "+1".repeat(n)),
        |n| format!("'a'{} == 'a'", ".trim()".repeat(n)),
    ];
    let check = move || {
        for shape in shapes {
            assert_eq!(evaluate(&shape(usize::from(DEEPEST_NESTING) - 2)), Ok(true), "{}", shape(2));
            let deepest = 10_200 / (shape(1).len() - shape(0).len());
            let refusal = error(&shape(deepest)).to_lowercase();
            assert!(refusal.contains("recursion limit"), "{}: {refusal}", shape(2));
        }
        assert_eq!(evaluate(&format!("true{}", "&&true".repeat(1500))), Ok(true));
        assert_eq!(evaluate(&format!("{}true", "!".repeat(5000))), Ok(true));
    };
    std::thread::Builder::new().stack_size(256 * 1024).spawn(check).unwrap().join().unwrap();
}
