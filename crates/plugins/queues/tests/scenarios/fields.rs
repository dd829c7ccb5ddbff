use basalt_testkit::{PLACE, queue};
use serde_json::json;

use crate::{EVERY_FIELD, below, cluster, cpu};

#[test]
fn each_field_that_the_policy_leaves_unread_gets_one_warning() {
    let cases = [
        (&[][..], &["affinity", "capability", "deserved", "parent", "weight"][..]),
        (&["proportion"], &["affinity", "deserved", "parent"]),
        (&["capacity"], &["affinity", "parent", "weight"]),
        (&[EVERY_FIELD, "nodegroup"], &[]),
    ];
    for (plugins, unread) in cases {
        let mut lab = cluster(PLACE, plugins, 4);
        let affinity = json!({"nodeGroupAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": ["gpu"]}});
        let spec = json!({"weight": 2, "deserved": cpu(1), "capability": cpu(2), "affinity": affinity});
        lab.add(queue("team").spec(below("root")));
        lab.add(queue("q").spec(spec).spec(below("team")));
        lab.advance(5);
        lab.add(queue("later"));
        lab.advance(5);
        let named: Vec<&str> = lab.warnings("q").iter().filter_map(|it| it.split(['.', ' ']).nth(1)).collect();
        assert_eq!(named, unread, "{plugins:?}");
        assert_eq!(lab.warnings("team").len(), 0);
    }
}
