//! A policy's text without what would let its reader into other services.

use basalt_api::{Policy, from_yaml, to_yaml};
use serde_json::Value;

/// Parts of the names of keys whose values are credentials.
const SECRET_WORDS: [&str; 6] = ["password", "username", "token", "secret", "credential", "apikey"];

/// Comments go too. It schedules as the original does. `None` if the text is not YAML.
pub fn without_credentials(policy: &str) -> Option<String> {
    let mut documents: Vec<Value> = from_yaml("the policy", policy, &Policy::LIMITS).ok()?;
    for document in &mut documents {
        strip(document);
    }
    let text = to_yaml(documents).ok()?;
    Some(text.strip_prefix("---\n").unwrap_or(&text).to_owned())
}

fn strip(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Some(url) = bare_url(text) {
                *text = url;
            }
        }
        Value::Array(items) => {
            for item in items {
                strip(item);
            }
        }
        Value::Object(fields) => {
            fields.retain(|key, _| !SECRET_WORDS.iter().any(|word| key.to_lowercase().contains(word)));
            for field in fields.values_mut() {
                strip(field);
            }
        }
        _ => {}
    }
}

/// Without its user, password and query.
fn bare_url(text: &str) -> Option<String> {
    let (scheme, rest) = text.split_once("://")?;
    let rest = rest.rsplit_once('@').map_or(rest, |(_, host)| host);
    Some(format!("{scheme}://{}", rest.split('?').next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_and_the_rest_stays() {
        let policy = "# was SECRET-0\nactions: allocate\ntiers: [{plugins: [{name: extender, arguments: \
            {extender.urlPrefix: 'https://me:SECRET/1@example.com/a?key=SECRET-2'}}]}]\n\
            metrics: {type: elasticsearch, elasticsearch.password: SECRET-3}";
        let text = without_credentials(policy).unwrap();
        assert!(!text.contains("SECRET") && text.contains("https://example.com/a"), "{text}");
        assert_eq!(Policy::parse("policy", &text).unwrap().tiers[0][0].name, "extender");
    }
}
