//! The nodes of a YAML text, each with its place in that text.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, StructureStyle};

use super::YamlError;

pub const MAX_DEPTH: usize = 200;
const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

/// An index into [`Document::nodes`].
pub type Id = usize;

pub struct YamlNode {
    pub kind: NodeKind,
    /// With its anchor and tag, and without the comments and blank lines after it.
    pub range: Range<usize>,
    /// A standard tag is shortened, as in `!!str`.
    pub tag: Option<String>,
    /// An alias refers to it.
    pub is_shared: bool,
}

pub enum NodeKind {
    Scalar { text: String, is_plain: bool },
    Alias(Id),
    List(Vec<Id>),
    Mapping(Mapping),
}

pub struct Mapping {
    /// As written: with repeated keys and merge keys.
    pub entries: Vec<Pair>,
    pub is_flow: bool,
    /// After the `{`, or else at the first key.
    pub start: usize,
}

#[derive(Clone, Copy)]
pub struct Pair {
    pub key: Id,
    pub value: Id,
}

pub struct YamlDocument<'t> {
    pub text: &'t str,
    /// In the order of the text, so the root is first. Empty if the text has only comments.
    pub nodes: Vec<YamlNode>,
    /// Comments, and scalars that are not plain.
    pub free_text: Vec<Range<usize>>,
}

struct OpenCollection {
    id: Id,
    is_flow: bool,
    children: Vec<Id>,
}

impl<'t> YamlDocument<'t> {
    pub fn parse(text: &'t str) -> Result<Self, YamlError> {
        let options = granit_parser::options! {
            emit_anchor_events: true,
            max_buffered_comment_events: usize::MAX,
            flow_nesting_limit: MAX_DEPTH,
            block_nesting_limit: MAX_DEPTH,
            bom_inside_document_as_content: true,
            block_scalar_eof_without_line_feed: true,
            block_scalar_indent_at_least_one: true,
        };
        let mut builder = DocumentBuilder {
            document: Self { text, nodes: Vec::new(), free_text: Vec::new() },
            open: Vec::new(),
            anchors: HashMap::new(),
            anchor_names: HashSet::new(),
            position: 0,
        };
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event?;
            builder.take(event, span)?;
        }
        Ok(builder.document)
    }

    /// The node itself, or the one that it is an alias of.
    pub fn target(&self, id: Id) -> &YamlNode {
        match self.nodes[id].kind {
            NodeKind::Alias(target) => &self.nodes[target],
            _ => &self.nodes[id],
        }
    }

    /// `None` for a list or a mapping.
    pub fn scalar_text(&self, id: Id) -> Option<&str> {
        match &self.target(id).kind {
            NodeKind::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// More than one if the key is repeated.
    pub fn entries_named(&self, entries: &[Pair], key: &str) -> Vec<Pair> {
        entries.iter().filter(|entry| self.scalar_text(entry.key) == Some(key)).copied().collect()
    }

    /// From the end of the key to the end of the value, so with the colon.
    pub fn after_key(&self, entry: Pair) -> Range<usize> {
        self.nodes[entry.key].range.end..self.nodes[entry.value].range.end
    }

    pub fn invalid(&self, offset: usize, cause: &str) -> YamlError {
        let before = &self.text[..offset];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        invalid(cause, crate::text::line_at(self.text, offset), column)
    }
}

fn invalid(cause: &str, line: usize, column: usize) -> YamlError {
    YamlError::Invalid(format!("{cause} at line {line}, column {column}"))
}

pub fn too_deep() -> YamlError {
    YamlError::TooLarge(format!("it is nested deeper than the limit of {MAX_DEPTH} levels"))
}

impl From<ScanError> for YamlError {
    fn from(error: ScanError) -> Self {
        match error.kind() {
            ErrorKind::RecursionLimitExceeded => too_deep(),
            _ => invalid(&error.info(), error.marker().line(), error.marker().col() + 1),
        }
    }
}

struct DocumentBuilder<'t> {
    document: YamlDocument<'t>,
    open: Vec<OpenCollection>,
    /// By the parser's number for each.
    anchors: HashMap<usize, Id>,
    anchor_names: HashSet<String>,
    /// The end of the last thing that was written out, comments aside.
    position: usize,
}

impl DocumentBuilder<'_> {
    fn take(&mut self, event: Event, span: Span) -> Result<(), YamlError> {
        let range = span.byte_range().unwrap_or(self.position..self.position);
        match &event {
            Event::DocumentStart { .. } if !self.document.nodes.is_empty() => {
                return Err(self.document.invalid(range.start, "a second document begins"));
            }
            Event::DocumentStart { explicit: true, .. } => self.position = range.end,
            Event::Comment { .. } => self.document.free_text.push(range),
            Event::Anchor { name, .. } => {
                if !self.anchor_names.insert(name.to_string()) {
                    return Err(self.document.invalid(range.start, "this anchor is repeated"));
                }
                self.widen_last(range);
            }
            Event::Alias { anchor_id, .. } => {
                let unknown = || self.document.invalid(range.start, "this alias has no anchor");
                let target = *self.anchors.get(anchor_id).ok_or_else(unknown)?;
                self.document.nodes[target].is_shared = true;
                self.add(NodeKind::Alias(target), range, &event, span);
            }
            Event::Scalar { value, style, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                if !is_plain {
                    self.document.free_text.push(range.clone());
                }
                let is_left_out = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                let (text, range) = match is_left_out {
                    true => (String::new(), self.place_of_left_out_value()),
                    false => (value.to_string(), range),
                };
                self.add(NodeKind::Scalar { text, is_plain }, range, &event, span);
            }
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                let is_flow = *style == StructureStyle::Flow;
                let start = if is_flow { self.after_bracket(range.start) } else { range.start };
                let kind = match event {
                    Event::SequenceStart { .. } => NodeKind::List(Vec::new()),
                    _ => NodeKind::Mapping(Mapping { entries: Vec::new(), is_flow, start }),
                };
                let id = self.add(kind, range.start..start, &event, span);
                self.open.push(OpenCollection { id, is_flow, children: Vec::new() });
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close(range.start),
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, kind: NodeKind, range: Range<usize>, event: &Event, span: Span) -> Id {
        let id = self.document.nodes.len();
        let tag = event.tag().map(|tag| [tag.handle(), tag.suffix()].concat());
        let tag = tag.map(|tag| tag.replace(STANDARD_TAGS, "!!"));
        self.position = self.position.max(range.end);
        self.document.nodes.push(YamlNode { kind, range, tag, is_shared: false });
        if let Some(tag) = span.tag_span().and_then(|tag| tag.byte_range()) {
            self.widen_last(tag);
        }
        self.anchors.extend(event.anchor_id().map(|anchor| (anchor, id)));
        if let Some(parent) = self.open.last_mut() {
            parent.children.push(id);
        }
        id
    }

    fn widen_last(&mut self, more: Range<usize>) {
        self.position = self.position.max(more.end);
        if let Some(YamlNode { range, .. }) = self.document.nodes.last_mut() {
            *range = range.start.min(more.start)..range.end.max(more.end);
        }
    }

    /// After its `:` or `-`, if it has one.
    fn place_of_left_out_value(&self) -> Range<usize> {
        let rest = self.document.text[self.position..].trim_start();
        let is_in_list =
            |open: &OpenCollection| matches!(self.document.nodes[open.id].kind, NodeKind::List(_));
        let sign = if self.open.last().is_some_and(is_in_list) { '-' } else { ':' };
        let at = rest
            .strip_prefix(sign)
            .map_or(self.position, |rest| self.document.text.len() - rest.len());
        at..at
    }

    /// A pair in a flow list is a mapping with no brackets.
    fn after_bracket(&self, at: usize) -> usize {
        at + usize::from(self.document.text[at..].starts_with(['{', '}', '[', ']']))
    }

    fn close(&mut self, at: usize) {
        let Some(OpenCollection { id, is_flow, children }) = self.open.pop() else { return };
        if is_flow {
            self.position = self.position.max(self.after_bracket(at));
        }
        let node = &mut self.document.nodes[id];
        node.range.end = self.position;
        match &mut node.kind {
            NodeKind::Mapping(mapping) => {
                let pairs = children.chunks_exact(2);
                mapping.entries = pairs.map(|pair| Pair { key: pair[0], value: pair[1] }).collect();
            }
            list => *list = NodeKind::List(children),
        }
    }
}
