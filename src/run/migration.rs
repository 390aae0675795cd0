//! Bringing the `model.json` of an earlier format up to date. Its weights need no change.

use serde_json::{Value, json};

/// Format 1 named no method. It followed from whether there was a network, and from the part that
/// neighbours played: `"none"`, `{"refine": count}` or `{"decide": rule}`.
pub fn from_format_1(model: &mut Value) {
    let architecture = model["architecture"].take();
    let neighbours = model["neighbours"].take();
    let (method, estimator) = match neighbours.get("decide") {
        Some(rule) if architecture.is_null() => ("knn", rule.clone()),
        Some(rule) => ("latent-knn", json!({"architecture": architecture, "rule": rule})),
        None => {
            let count = neighbours["refine"].as_u64().unwrap_or(0);
            (
                "network",
                json!({"architecture": architecture, "members": model["members"], "neighbours": count}),
            )
        }
    };
    model["method"] = method.into();
    model["estimator"] = estimator;
}
