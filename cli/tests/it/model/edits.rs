//! What happens between two applies.

use serde_json::{Value, json};

use super::oracle::{content, key};
use super::path::{Path, tidy};
use super::{HandEdit, Model};

impl Model {
    pub(super) fn edit_something(&mut self) {
        let index = self.rng.usize(..self.templates.len());
        let key = key(&self.templates[index].base);
        let step = match self.rng.u8(..20) {
            _ if !self.files.contains_key(&key) => self.declare(index),
            // Files without objects are an error.
            0 if self.files.len() > 1 => self.files.remove(&key).map(|_| "remove from the files".into()),
            0..10 => self.edit_file(index, &key),
            10..15 => self.edit_live(index, &key, "kubectl-edit"),
            15 => self.edit_live(index, &key, "operator"),
            16 => self.scale_or_unlabel(&key),
            17 => self.delete(&key).map(|_| "kubectl delete".into()),
            _ => self.recreate(index, &key),
        };
        self.log.extend(step.map(|step| format!("{key}: {step}")));
    }

    pub(super) fn declare(&mut self, index: usize) -> Option<String> {
        let object = self.templates[index].sample(&mut self.rng);
        self.files.insert(key(&object), object.clone());
        Some(format!("declare {object}"))
    }

    fn edit_file(&mut self, index: usize, key: &str) -> Option<String> {
        let object = self.files.get_mut(key)?;
        let edit = self.rng.choice(&self.templates[index].knobs)?.turn(object, &mut self.rng);
        if self.rng.bool() {
            tidy(object);
        }
        Some(format!("in the files, {edit}"))
    }

    fn edit_live(&mut self, index: usize, key: &str, manager: &'static str) -> Option<String> {
        let mut object = self.sandbox.live(key)?;
        let unedited = object.clone();
        let knob = self.rng.choice(&self.templates[index].knobs)?;
        let (edit, path) = (knob.turn(&mut object, &mut self.rng), knob.path().to_owned());
        // Writing the same value again does not make the field the writer's.
        if object == unedited {
            return None;
        }
        // Controllers move the version at any moment.
        Path::parse("metadata.resourceVersion").remove(&mut object);
        Path::parse("metadata.managedFields").remove(&mut object);
        self.sandbox.write("edited.json", &object.to_string());
        let output = self.sandbox.try_kubectl(&format!("replace -f edited.json --field-manager {manager}"));
        if output.stderr.contains("is invalid") {
            return None;
        }
        output.success();
        self.edited(key, path, manager);
        Some(format!("by {manager}, {edit}"))
    }

    fn scale_or_unlabel(&mut self, key: &str) -> Option<String> {
        self.sandbox.live(key)?;
        let (line, path) = match key.starts_with("Deployment/") && self.rng.bool() {
            true => (format!("scale {key} --replicas 3"), "spec.replicas"),
            false => (format!("label {key} keelson/stack-"), r#"metadata.labels["keelson/stack"]"#),
        };
        self.sandbox.kubectl(&format!("{line} -n $NAME"));
        self.edited(key, path.into(), "kubectl");
        Some(format!("kubectl {line}"))
    }

    fn edited(&mut self, key: &str, path: String, manager: &str) {
        self.shared.insert(key.into());
        self.hand_edits.retain(|edit| edit.key != key || !Path::parse(&edit.path).overlaps(&Path::parse(&path)));
        self.hand_edits.push(HandEdit { key: key.into(), path, by_person: manager.starts_with("kubectl") });
    }

    fn delete(&mut self, key: &str) -> Option<Value> {
        let object = self.sandbox.live(key)?;
        self.sandbox.kubectl(&format!("delete {key} -n $NAME --wait=false"));
        Some(object)
    }

    /// Someone makes an object of that name: a copy of what was there, label and all, or one of their own.
    fn recreate(&mut self, index: usize, key: &str) -> Option<String> {
        let mut object = match self.delete(key).filter(|_| self.rng.bool()) {
            Some(old) => content(&old),
            None => self.templates[index].sample(&mut self.rng),
        };
        Path::parse("metadata.managedFields").remove(&mut object);
        // The server may have given the address and the ports to someone else by now.
        if let Some(ports) = Path::parse("spec.ports").get_mut(&mut object).and_then(Value::as_array_mut) {
            ports.iter_mut().for_each(|port| Path::parse("nodePort").remove(port));
            Path::parse("spec.clusterIPs").remove(&mut object);
            if object["spec"]["clusterIP"] != json!("None") {
                Path::parse("spec.clusterIP").remove(&mut object);
            }
        }
        let verb = self.rng.choice(["create", "apply", "apply --server-side"])?;
        self.sandbox.kubectl_on(verb, &[&object.to_string()]);
        self.shared.insert(key.into());
        Some(format!("made anew by kubectl {verb} as {object}"))
    }
}
