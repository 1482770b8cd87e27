//! A stack's outputs.

use anstyle::Style;
use keelson_engine::{
    offline::Secrets,
    plan::PlanView,
    stack::{Computed, Outputs},
};
use serde_json::{Value, json};

use super::{Page, style::CYAN};

fn value(output: &Computed, secrets: Secrets) -> Value {
    output.revealed().filter(|_| secrets == Secrets::Shown).unwrap_or_else(|| output.shown())
}

/// JSON, so that it cannot be taken for the words that stand for none.
pub(super) fn inline(value: &Value) -> String {
    match value.as_str() {
        Some(words @ ("(sensitive)" | "(known after apply)")) => words.into(),
        _ => value.to_string(),
    }
}

pub(crate) fn text(outputs: &Outputs, secrets: Secrets) -> String {
    let mut page = Page::default();
    for (name, output) in outputs {
        page.line(0, Style::new(), format!("{name} = {}", inline(&value(output, secrets))));
    }
    page.0
}

/// The values by name, and the names of those that are sensitive or unknown.
pub(crate) fn json(outputs: &Outputs, secrets: Secrets) -> Value {
    let names = |test: fn(&Computed) -> bool| Vec::from_iter(outputs.iter().filter(|it| test(it.1)).map(|it| it.0));
    json!({
        "outputs": outputs.iter().map(|(name, output)| (name.clone(), value(output, secrets))).collect::<Value>(),
        "sensitive": names(Computed::is_sensitive),
        "unknown": names(|output| !output.is_known()),
    })
}

impl Page {
    pub(super) fn output_changes(&mut self, plan: &PlanView) {
        for it in &plan.remarks.output_changes {
            let [before, after] = [&it.before, &it.after].map(|value| value.as_ref().map_or("(absent)".into(), inline));
            self.line(0, CYAN, format!("  output  {}: {before} -> {after}", it.name));
        }
    }
}
