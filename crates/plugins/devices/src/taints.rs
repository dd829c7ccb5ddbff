//! Device taints, from slices and from DeviceTaintRules.

use std::collections::BTreeMap;
use std::rc::Rc;

use basalt_api::{
    CustomKind, CustomObject, DeviceSelector, DeviceTaint, DeviceToleration, Kind, Text, fields_of, wire,
};
use rustc_hash::FxHashMap;

use crate::device::Device;
use crate::needs::Classes;
use crate::selector::{Selector, Selectors, all_select};

static KIND: CustomKind = CustomKind {
    api_versions: &["resource.k8s.io/v1", "resource.k8s.io/v1beta2", "resource.k8s.io/v1alpha3"],
    name: "DeviceTaintRule",
    plural: "devicetaintrules",
    namespaced: false,
    fields: fields_of::<DeviceTaintRule>,
};
pub const DEVICE_TAINT_RULE: Kind = Kind::Custom(&KIND);

wire! {
    struct DeviceTaintRule {
        spec: DeviceTaintRuleSpec,
    }

    struct DeviceTaintRuleSpec {
        device_selector: DeviceTaintSelector,
        taint: DeviceTaint,
    }

    /// An empty field selects every device. Kubernetes 1.35 dropped the last two.
    struct DeviceTaintSelector {
        driver: Text,
        pool: Text,
        device: Text,
        device_class_name: Text,
        selectors: Vec<DeviceSelector>,
    }
}

#[derive(Clone)]
struct Rule {
    spec: DeviceTaintRuleSpec,
    selectors: Vec<Rc<Selector>>,
}

impl Rule {
    /// A selector that cannot be evaluated at all selects every device, so that doubt lifts no taint.
    fn applies_to(&self, device: &Device, classes: &Classes) -> bool {
        let DeviceTaintSelector { driver, device: name, device_class_name: class, .. } = &self.spec.device_selector;
        let select = |selectors: &[Rc<Selector>]| {
            all_select(selectors, device).unwrap_or_else(|_| selectors.iter().any(|it| it.fault().is_some()))
        };
        (driver.is_empty() || *driver == device.id.driver)
            && (name.is_empty() || *name == device.id.name)
            && (class.is_empty() || classes.get(class).is_some_and(|class| select(&class.selectors)))
            && select(&self.selectors)
    }
}

/// By the pool that they name, if any, and then by their own name.
#[derive(Clone, Default)]
pub(crate) struct TaintRules(FxHashMap<Text, BTreeMap<Text, Rule>>);

impl TaintRules {
    pub(crate) fn remove(&mut self, object: &CustomObject) {
        let Ok(DeviceTaintRule { spec }) = object.read() else { return };
        let pool = &spec.device_selector.pool;
        if self.0.get_mut(pool).is_some_and(|rules| rules.remove(&object.metadata.name).is_some() && rules.is_empty()) {
            self.0.remove(pool);
        }
    }

    pub(crate) fn insert(&mut self, object: &CustomObject, selectors: &mut Selectors) {
        let Ok(DeviceTaintRule { spec }) = object.read() else { return };
        let (pool, selectors) = (spec.device_selector.pool.clone(), selectors.intern(&spec.device_selector.selectors));
        self.0.entry(pool).or_default().insert(object.metadata.name.clone(), Rule { spec, selectors });
    }

    /// The device's taints that the tolerations do not cover. An effect that is not known here has none.
    pub(crate) fn repelling<'a>(
        &'a self,
        device: &'a Device,
        classes: &'a Classes,
        tolerations: &'a [DeviceToleration],
    ) -> impl Iterator<Item = &'a DeviceTaint> {
        let rules = ["", &device.id.pool].into_iter().filter_map(|pool| self.0.get(pool)).flat_map(BTreeMap::values);
        let of_rules = rules.filter(|rule| rule.applies_to(device, classes)).map(|rule| &rule.spec.taint);
        device.spec().taints.iter().chain(of_rules).filter(|taint| {
            matches!(taint.effect.as_str(), "NoSchedule" | "NoExecute")
                && !tolerations.iter().any(|toleration| tolerates(toleration, taint))
        })
    }
}

fn tolerates(toleration: &DeviceToleration, taint: &DeviceTaint) -> bool {
    (toleration.effect.is_empty() || toleration.effect == taint.effect)
        && (toleration.key.is_empty() || toleration.key == taint.key)
        && (toleration.operator == "Exists" || toleration.value == taint.value)
}
