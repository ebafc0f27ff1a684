//! A scenario in memory. Its paths of the project begin with `./`, from the project's top.

use serde_json::{Value, json};

use crate::scenario::write;

/// Stands for the world's home in a text that [`text`] is given.
pub const HOME: &str = "/home/sim";

/// A name or a value from the project, which must stay text in a scenario.
pub fn text(plain: impl Into<Value>) -> Value {
    write::portable(&plain.into(), HOME)
}

#[derive(Clone, Default)]
pub struct Document {
    set_up: Value,
    pub steps: Vec<Value>,
}

/// Tables are joined key by key, and anything else is replaced.
pub fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => over
            .into_iter()
            .for_each(|(key, one)| merge(base.entry(key).or_insert(Value::Null), one)),
        (_, Value::Null) => {}
        (base, over) => *base = over,
    }
}

impl Document {
    /// With these keys of a set-up laid over its own. Packages and programs add up.
    pub fn with(mut self, mut keys: Value) -> Self {
        for list in ["packages", "programs", "needs"] {
            if let (Some(own), Some(Value::Array(more))) =
                (self.set_up[list].as_array(), keys.get_mut(list))
            {
                more.splice(..0, own.clone());
            }
        }
        merge(&mut self.set_up, keys);
        self
    }

    pub fn with_config(self, config: Value) -> Self {
        self.with(json!({ "profiles": { "default": { "config": config } } }))
    }

    /// Whether a package is built from the project's own files.
    pub fn builds_the_project(&self) -> bool {
        let packages = self.set_up["packages"].as_array().into_iter().flatten();
        packages.filter_map(Value::as_str).any(|one| one.starts_with('.'))
    }

    pub fn profile(&self) -> &Value {
        &self.set_up["profiles"]["default"]
    }

    /// The first reply of a stub.
    pub fn stub_reply(&self, name: &str) -> &Value {
        &self.set_up["stubs"][name]["replies"][0]
    }

    /// Without a file of the default profile.
    pub fn without(mut self, is_unwanted: impl Fn(&str) -> bool) -> Self {
        if let Some(files) = self.set_up["profiles"]["default"]["files"].as_object_mut() {
            files.retain(|path, _| !is_unwanted(path));
        }
        self
    }

    pub fn then(mut self, step: Value) -> Self {
        self.steps.push(step);
        self
    }

    /// With more keys on its last step.
    pub fn ending(mut self, keys: Value) -> Self {
        self.steps.last_mut().into_iter().for_each(|last| merge(last, keys.clone()));
        self
    }

    /// For a file from whose folder `top` leads to the top of the project.
    pub fn to_toml(&self, top: &str) -> String {
        let mut scenario = json!({ "snapshot": false, "step": self.steps });
        let mut set_up = self.set_up.clone();
        rebase(&mut set_up, top, false);
        merge(&mut scenario, set_up);
        write::with_placeholders(&scenario)
    }
}

fn rebase(value: &mut Value, top: &str, is_path: bool) {
    match value {
        Value::String(path) if is_path && path.starts_with('.') => {
            let whole = format!("{top}/{}", path.trim_start_matches("./"));
            *path = whole.trim_end_matches("/.").trim_end_matches('/').into();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rebase(item, top, is_path)),
        Value::Object(keys) => {
            for (key, one) in keys.iter_mut().filter(|(key, _)| *key != "config") {
                if let ("copy", Value::String(path)) = (key.as_str(), &mut *one) {
                    *path = format!("./{}", path.trim_start_matches("./"));
                }
                rebase(one, top, key == "copy" || key == "packages");
            }
        }
        _ => {}
    }
}
