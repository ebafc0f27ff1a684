//! The one table of observed fields and their types. Loading, judging and the schema all read it.

/// What a check can be applied to.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Known only once the step has run: parsed text, and the result of a script.
    Any,
    Flag,
    /// From the first number to the second.
    Integer(i64, i64),
    Text(Text),
    List(Box<Type>),
    /// Keys of any name, each with a value of this type.
    Table(Box<Type>),
    Record(Vec<Field>),
    /// The tree after the step, by path.
    Files,
    /// A text or a folder, with the operators of files.
    File,
}

/// The kinds of text. They differ in what they can be, and in how a list of them is searched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Text {
    /// Output, a message or a prompt.
    Prose,
    /// A short text that is compared whole.
    Name,
    /// The arguments of a command.
    Arguments,
    /// Under `~` or `/tmp`.
    Path,
    /// The name of an archive's member, which may begin with `./`.
    Member,
    /// A name or `host:port`.
    Address,
    Signal,
    Mode,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub kind: Type,
    /// Whether it can be missing.
    pub is_optional: bool,
}

impl Field {
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Self { name: name.into(), kind, is_optional: false }
    }

    pub fn optional(name: impl Into<String>, kind: Type) -> Self {
        Self { is_optional: true, ..Self::new(name, kind) }
    }

    /// From Python's spelling of its type, as a probe declares it.
    pub fn annotated(name: &str, annotation: &str) -> Self {
        let required = annotation.trim_end_matches(" | None");
        let kind = match required {
            "bool" => Type::Flag,
            "int" => Type::Integer(i64::MIN, i64::MAX),
            "str" => PROSE,
            "list[str]" => list(NAME),
            "list[bool]" => list(Type::Flag),
            _ => Type::Any,
        };
        Self { is_optional: required != annotation || kind == Type::Any, ..Self::new(name, kind) }
    }
}

/// What decides which fields a step has.
#[derive(Clone, Debug, Default)]
pub struct StepShape {
    /// False for a step that leaves its process running.
    pub has_ended: bool,
    pub on_terminal: bool,
    pub uses_model: bool,
    /// The type of `value`, for a script or a probe.
    pub value: Option<Type>,
    /// The actions of a race.
    pub actors: Vec<(String, StepShape)>,
    pub stubs: Vec<String>,
    pub commands: Vec<String>,
    /// The names of the background steps that were started before it.
    pub background: Vec<String>,
}

/// Which steps observe a field.
#[derive(Clone, Copy, PartialEq)]
pub enum ObservedBy {
    /// Every action, and each action of a race.
    Action,
    Process,
    Pipes,
    Terminal,
    Code,
    Model,
    Race,
    /// Every step, since these belong to the machine.
    Machine,
}

pub struct FieldEntry {
    pub name: &'static str,
    pub source: ObservedBy,
    pub about: &'static str,
    kind: fn(&StepShape) -> Type,
}

pub const PROSE: Type = Type::Text(Text::Prose);
pub const NAME: Type = Type::Text(Text::Name);
pub const COUNT: Type = Type::Integer(0, i64::MAX);
const EXIT: Type = Type::Integer(0, 255);

pub fn list(item: Type) -> Type {
    Type::List(item.into())
}

fn record<const N: usize>(fields: [(&str, Type); N]) -> Type {
    Type::Record(fields.map(|(name, kind)| Field::new(name, kind)).into())
}

fn named(names: &[String], kind: &Type) -> Type {
    Type::Record(names.iter().map(|name| Field::new(name, kind.clone())).collect())
}

const fn entry(
    name: &'static str,
    source: ObservedBy,
    about: &'static str,
    kind: fn(&StepShape) -> Type,
) -> FieldEntry {
    FieldEntry { name, source, about, kind }
}

#[rustfmt::skip]
pub const FIELDS: &[FieldEntry] = {
    use ObservedBy::*;
    &[
        entry("exit", Action, "The exit code, or 128 plus the signal. For a race, the first that is not 0.", |_| EXIT),
        entry("signal", Process, "The signal that ended the process, such as TERM.", |_| Type::Text(Text::Signal)),
        entry("crashes", Process, "Each child process that crashed, as its signal and its command.", |_| list(PROSE)),
        entry("stdout", Pipes, "What the process printed.", |_| PROSE),
        entry("stderr", Pipes, "What the process printed as errors.", |_| PROSE),
        entry("screen", Terminal, "The last screen.", |_| PROSE),
        entry("screens", Terminal, "The screen that met each `wait` and `until`.", |_| list(PROSE)),
        entry("value", Code, "What the probe gave, or the script's variable `result`.", |step| step.value.clone().unwrap_or(Type::Any)),
        entry("warnings", Process, "The text of each warning and error that Hermes logged.", |_| list(PROSE)),
        entry("hooks", Process, "Each hook that really started, with its `command`, `event`, `input` and `exit`.", |_| list(hook())),
        entry("access", Process, "The files `read` and `written`, and the `connections` that were tried.", |_| access()),
        entry("plugins", Process, "What plugins `registered`, Hermes's `calls` into them, and what their code `reached` for.", |_| plugins()),
        entry("prompt", Model, "The first system prompt.", |_| PROSE),
        entry("prompts", Model, "The system prompt of each request in the main conversation.", |_| list(PROSE)),
        entry("messages", Model, "The user's messages in the main conversation.", |_| list(PROSE)),
        entry("tools", Model, "The result of each of this turn's tool calls.", |_| list(PROSE)),
        entry("offered", Model, "The names of the tools that Hermes offered the model.", |_| list(NAME)),
        entry("side_calls", Model, "The text of each request outside the conversation.", |_| list(PROSE)),
        entry("actors", Race, "The observation of each action, by its name.", actors),
        entry("files", Machine, "The tree after the step, by path.", |_| Type::Files),
        entry("stubs", Machine, "Each stub's `requests` so far, with their `method`, `path`, `headers` and `body`.", stubs),
        entry("commands", Machine, "Each stub command's `calls` so far.", commands),
        entry("steps", Machine, "Whether each earlier background step is still `running`.", steps),
    ]
};

fn hook() -> Type {
    Type::Record(vec![
        Field::new("command", PROSE),
        Field::new("event", NAME),
        Field::optional("input", Type::Any),
        Field::optional("exit", EXIT),
    ])
}

fn access() -> Type {
    let paths = || list(Type::Text(Text::Path));
    record([
        ("read", paths()),
        ("written", paths()),
        ("connections", list(Type::Text(Text::Address))),
    ])
}

fn plugins() -> Type {
    let records = |more: Vec<Field>| {
        let named = [Field::new("kind", NAME), Field::new("name", NAME)];
        let place = [Field::optional("file", NAME), Field::optional("line", COUNT)];
        list(Type::Record(named.into_iter().chain(place).chain(more).collect()))
    };
    let call = vec![
        Field::optional("input", Type::Any),
        Field::new("finished", Type::Flag),
        Field::optional("raised", PROSE),
        Field::optional("returned", Type::Any),
        Field::optional("type", NAME),
    ];
    record([
        ("registered", records(vec![Field::optional("schema", Type::Any)])),
        ("calls", records(call)),
        ("reached", records(vec![Field::new("home", NAME)])),
    ])
}

fn actors(race: &StepShape) -> Type {
    let actor = |(name, actor): &(String, StepShape)| {
        Field::new(name, actor.record_of(|source| source != ObservedBy::Machine))
    };
    Type::Record(race.actors.iter().map(actor).collect())
}

fn stubs(step: &StepShape) -> Type {
    let request = record([
        ("method", NAME),
        ("path", PROSE),
        ("headers", Type::Table(PROSE.into())),
        ("body", PROSE),
    ]);
    named(&step.stubs, &record([("requests", list(request))]))
}

fn commands(step: &StepShape) -> Type {
    named(&step.commands, &record([("calls", list(Type::Text(Text::Arguments)))]))
}

fn steps(step: &StepShape) -> Type {
    named(&step.background, &record([("running", Type::Flag)]))
}

impl ObservedBy {
    /// Finishes the sentence "only ... has this field".
    pub fn holder(self) -> &'static str {
        match self {
            Self::Action | Self::Machine => "a step",
            Self::Process => "a step with one process, or `actors.NAME` of a race,",
            Self::Pipes => "a step with one process and no `terminal`, or `actors.NAME` of a race,",
            Self::Terminal => "a step with `terminal`",
            Self::Code => "a `python` or `probe` step",
            Self::Model => "a `chat` step, or one with `model`,",
            Self::Race => "a `race`",
        }
    }
}

impl StepShape {
    fn has(&self, source: ObservedBy) -> bool {
        let is_race = !self.actors.is_empty();
        match source {
            ObservedBy::Action | ObservedBy::Machine => true,
            ObservedBy::Process => !is_race,
            ObservedBy::Pipes => !is_race && !self.on_terminal,
            ObservedBy::Terminal => self.on_terminal,
            ObservedBy::Code => self.value.is_some(),
            ObservedBy::Model => self.uses_model,
            ObservedBy::Race => is_race,
        }
    }

    /// The type of this step's observation.
    pub fn record(&self) -> Type {
        self.record_of(|_| true)
    }

    fn record_of(&self, wanted: impl Fn(ObservedBy) -> bool) -> Type {
        let field = |entry: &FieldEntry| Field {
            name: entry.name.into(),
            kind: entry.kind(self),
            is_optional: match entry.name {
                "exit" => !self.has_ended,
                name => ["signal", "value", "prompt"].contains(&name),
            },
        };
        let own = FIELDS.iter().filter(|entry| self.has(entry.source) && wanted(entry.source));
        Type::Record(own.map(field).collect())
    }
}

impl FieldEntry {
    pub fn kind(&self, observer: &StepShape) -> Type {
        (self.kind)(observer)
    }
}

impl Type {
    pub fn describe(&self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Flag => "true or false",
            Self::Integer(..) => "a whole number",
            Self::Text(_) => "a text",
            Self::List(_) => "a list",
            Self::Table(_) | Self::Record(_) | Self::Files => "a table",
            Self::File => "a file or folder",
        }
    }
}

/// The fields that hold what a process printed, or sent to the model.
pub fn outputs() -> impl Iterator<Item = &'static str> {
    let sources = [ObservedBy::Pipes, ObservedBy::Code, ObservedBy::Model];
    // `prompt` is the first of `prompts`.
    FIELDS
        .iter()
        .filter(move |entry| sources.contains(&entry.source) && entry.name != "prompt")
        .map(|entry| entry.name)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::FIELDS;
    use crate::machine::Observation;
    use crate::mock::conversation::Turn;

    #[test]
    fn the_table_has_exactly_the_fields_of_an_observation() {
        let observed = Observation { turn: Some(Turn::default()), ..Default::default() }.to_json();
        let observed = observed.as_object().unwrap().keys().map(String::as_str).chain(["files"]);
        assert_eq!(BTreeSet::from_iter(observed), FIELDS.iter().map(|entry| entry.name).collect());
    }
}
