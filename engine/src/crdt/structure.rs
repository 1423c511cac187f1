//! The structure document: a `files` map from paths to documents, and a root key per tombstone.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use automerge::transaction::{CommitOptions, Transactable, Transaction};
use automerge::{
    ActorId, Automerge, AutomergeError, ObjId, ObjType, ROOT, ReadDoc, ScalarValue, Value,
};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::doc::Doc;
use super::extension::{Chain, Extension, Writer};
use super::note::{Note, Signer};
use super::operation::{Id, Operation, Value as Made};
use super::string;
use super::tip::{Keys, Tip, read_ids, write_ids};
use crate::model::{
    Claim, DocId, Entry, Error, Fate, Mode, Plan, Result, Secret, Seen, Step, Tombstone, Tree,
    to_json,
};

const FILES: &str = "files";
const DELETED: &str = "deleted:";
const FORGOTTEN: &str = "forgotten:";
const MODE: &str = "mode:";
const SECRET: &str = "secret:";
const ID: &str = "id";
const REVIVED: &str = "revived";
const ACCEPTED: &str = "accepted";

/// The first change of every structure, which makes `files`. Replicas that each made their own
/// would hide one another's whole map. Its bytes are part of the format and must never change.
static GENESIS: LazyLock<Automerge> = LazyLock::new(|| {
    let mut doc = Automerge::new().with_actor(ActorId::from([0; 16]));
    let mut transaction = doc.transaction();
    // Putting a key in the root cannot fail, and a test pins the resulting hash.
    let _ = transaction.put_object(ROOT, FILES, ObjType::Map);
    transaction.commit_with(CommitOptions::default().with_time(0));
    doc
});

impl Doc {
    pub(crate) fn new_structure() -> Self {
        Self::wrap(GENESIS.clone())
    }

    /// Whether it is a structure that nothing has happened to.
    pub(crate) fn is_new_structure(&self) -> bool {
        self.inner.get_heads() == GENESIS.get_heads()
    }

    pub(crate) fn is_structure(&self) -> bool {
        !file_maps(&self.inner).is_empty()
    }

    /// Whether both structures are of one stash, or `None` if one does not say which it is of.
    /// Stashes that were merged on purpose have the ids of both.
    pub(crate) fn is_related_to(&self, other: &Self) -> Option<bool> {
        let [ours, theirs] =
            [self, other].map(|doc| doc.inner.get_all(ROOT, ID).unwrap_or_default());
        let is_shared = ours.iter().any(|(id, _)| theirs.iter().any(|(other, _)| id == other));
        (!ours.is_empty() && !theirs.is_empty()).then_some(is_shared)
    }

    /// Reads everything in the structure, conflicting values included.
    pub(crate) fn tree(&self) -> Tree {
        let mut tree = Tree::default();
        for (rank, map) in file_maps(&self.inner).iter().enumerate() {
            for item in self.inner.map_range(map, ..) {
                let key = item.key.as_ref();
                let values = match item.conflict {
                    true => objects(&self.inner, map, key),
                    false => vec![item.id()],
                };
                for value in values {
                    match self.entry(&value) {
                        Some(entry) => {
                            tree.claims.push(Claim { key: key.to_owned(), entry, stray: rank > 0 });
                        }
                        None => tree.unreadable.push(key.to_owned()),
                    }
                }
            }
        }
        tree.claims.sort_unstable();
        for key in self.inner.keys(ROOT) {
            let doc = key.strip_prefix(DELETED).and_then(DocId::of_file);
            tree.tombstones.extend(doc.zip(tombstone(&self.inner, &key)));
            let value = || string(&self.inner, self.inner.get(ROOT, &key).ok()??);
            if let Some(doc) = key.strip_prefix(FORGOTTEN).and_then(DocId::of_file) {
                tree.forgotten.insert(doc, fate(&self.inner, &key));
            } else if let Some(doc) = key.strip_prefix(MODE).and_then(DocId::of_file) {
                tree.modes.insert(doc.clone(), self.mode(&doc));
            } else if key.starts_with(SECRET) {
                tree.secrets.0.extend(value().and_then(|json| Secret::parse(&json)));
            }
        }
        tree
    }

    pub(crate) fn mode(&self, doc: &DocId) -> Mode {
        values(&self.inner, &format!("{MODE}{doc}")).fold(Mode::default(), Mode::combine)
    }

    fn entry(&self, id: &ObjId) -> Option<Entry> {
        let field = |name| self.inner.get(id, name).ok().flatten();
        let doc = DocId::of_file(&string(&self.inner, field("docId")?)?)?;
        let created = field("created").and_then(|(value, _)| value.as_i64()).unwrap_or_default();
        let [revived, accepted] = [REVIVED, ACCEPTED].map(|mark| field(mark).is_some());
        Some(Entry { doc, created, revived, accepted })
    }

    /// `None` if it is no structure, or another program has left ids in it that a tip cannot hold.
    pub(super) fn tip_of_structure(&self) -> Option<(Tip, Keys)> {
        let (files, mut keys) = (file_maps(&self.inner).into_iter().next()?, Keys::new());
        for (map, prefix) in [(&files, ""), (&ROOT, "/")] {
            for item in self.inner.map_range(map, ..) {
                let ids = match item.conflict {
                    true => self
                        .inner
                        .get_all(map, item.key.as_ref())
                        .ok()?
                        .into_iter()
                        .map(|it| it.1)
                        .collect(),
                    false => vec![item.id()],
                };
                // No step puts or removes a path that starts with a slash.
                if *map == ROOT || !item.key.starts_with('/') {
                    let ids = ids.iter().map(Id::of).collect::<Option<_>>()?;
                    keys.insert(format!("{prefix}{}", item.key), write_ids(ids));
                }
            }
        }
        Some((self.tip_at(Id::of(&files)?)?, keys))
    }

    /// When each tombstone was last written, in seconds since the Unix epoch.
    pub(crate) fn burials(&self) -> BTreeMap<DocId, i64> {
        let changes = self.inner.get_changes_meta(&[]).into_iter();
        let times: BTreeMap<_, _> =
            changes.map(|it| ((it.actor.into_owned(), it.max_op), it.timestamp)).collect();
        let time = |(_, id): (_, ObjId)| {
            let ObjId::Id(counter, actor, _) = id else { return None };
            times.range((actor, counter)..).next().map(|(_, time)| *time)
        };
        let burial = |key: String| {
            let doc = DocId::of_file(key.strip_prefix(DELETED)?)?;
            Some((doc, self.inner.get_all(ROOT, key).ok()?.into_iter().filter_map(time).max()?))
        };
        self.inner.keys(ROOT).filter_map(burial).collect()
    }

    /// Makes the plan's steps as one change.
    pub(crate) fn restructure(&mut self, plan: &Plan, signer: &Signer, note: Note) -> Result<()> {
        self.change(signer, Note { events: plan.events.clone(), ..note }, |tx| {
            let maps = file_maps(tx);
            let (files, strays) = maps.split_first().ok_or(AutomergeError::NotAnObject)?;
            plan.steps.iter().try_for_each(|step| take(tx, files, strays, step))
        })
    }
}

impl Tip {
    /// Whether a plan can be made on a tip. The other steps reach into entries or maps that lost.
    pub(crate) fn can_take(plan: &Plan) -> bool {
        plan.steps.iter().all(|it| {
            matches!(it, Step::Put(..) | Step::Remove(_) | Step::Bury(..) | Step::SetMode(..))
        })
    }

    /// As [`Doc::restructure`], for such a plan. Each of its tombstones must cover the one that it
    /// replaces. `ids` looks up one of the [`Keys`].
    pub(crate) fn restructure(
        &self,
        plan: &Plan,
        ids: &dyn Fn(&str) -> Result<Vec<u8>>,
        by: (&mut Writer, &Signer),
    ) -> Result<Extension> {
        let (mut chain, mut keys) = (Chain::on(Some(self)), Keys::new());
        chain.change(by, Note { events: plan.events.clone(), ..Note::default() }, |first| {
            let mut operations = Vec::new();
            for step in &plan.steps {
                let (map, key, value) = match step {
                    Step::Put(path, _) => (Some(self.object), path.to_string(), Made::Map),
                    Step::Remove(key) => (Some(self.object), key.clone(), Made::Deleted),
                    Step::Bury(doc, new) => {
                        (None, format!("{DELETED}{doc}"), Made::String(to_json(new)?.into()))
                    }
                    Step::SetMode(doc, mode) => {
                        (None, format!("{MODE}{doc}"), Made::String(to_json(mode)?.into()))
                    }
                    _ => return Err(Error::Internal(format!("{step:?} needs the structure"))),
                };
                let name = format!("{}{key}", if map.is_none() { "/" } else { "" });
                let replaces = read_ids(&keys.remove(&name).map_or_else(|| ids(&name), Ok)?);
                let (id, is_removal) =
                    (first.plus(operations.len()), matches!(value, Made::Deleted));
                keys.insert(name, write_ids(if is_removal { Vec::new() } else { vec![id] }));
                if !is_removal || !replaces.is_empty() {
                    operations.push(Operation::Set { map, key: key.into(), value, replaces });
                }
                if let Step::Put(_, entry) = step {
                    operations.extend(fields(entry, id));
                }
            }
            Ok(operations)
        })?;
        let mut extension = chain.finish(self.object, None);
        extension.outline.keys = keys;
        Ok(extension)
    }
}

/// The operations that fill an entry's new map.
fn fields(entry: &Entry, map: Id) -> impl Iterator<Item = Operation<'_>> {
    let fields = [
        Some(("docId", Made::String(entry.doc.as_ref().into()))),
        Some(("created", Made::Integer(entry.created))),
        entry.revived.then_some((REVIVED, Made::True)),
        entry.accepted.then_some((ACCEPTED, Made::True)),
    ];
    fields.into_iter().flatten().map(move |(key, value)| Operation::Set {
        map: Some(map),
        key: key.into(),
        value,
        replaces: Vec::new(),
    })
}

fn take(
    tx: &mut Transaction<'_>,
    files: &ObjId,
    strays: &[ObjId],
    step: &Step,
) -> Result<(), AutomergeError> {
    match step {
        Step::Put(path, entry) => {
            // Always a new map: a `docId` changed in place would vanish with a concurrent delete.
            let map = tx.put_object(files, path.as_str(), ObjType::Map)?;
            tx.put(&map, "docId", entry.doc.as_ref())?;
            tx.put(&map, "created", ScalarValue::Int(entry.created))?;
            let marks = [(REVIVED, entry.revived), (ACCEPTED, entry.accepted)].into_iter();
            marks.filter(|(_, is_set)| *is_set).try_for_each(|(mark, _)| tx.put(&map, mark, true))
        }
        Step::Identify(id) => tx.put(ROOT, ID, id.as_ref()),
        Step::Forget(doc, new) => {
            let key = format!("{FORGOTTEN}{doc}");
            let seen = fate(tx, &key).combine(new.clone()).seen;
            tx.put(ROOT, key, serde_json::json!(Fate { seen, ..new.clone() }).to_string())
        }
        Step::Unbury(doc, path) => {
            let empty = Tombstone { path: path.clone(), seen: Seen::default() };
            overwrite(tx, format!("{DELETED}{doc}"), &empty)
        }
        Step::ForgetText(secret) => {
            let json = serde_json::json!(secret).to_string();
            tx.put(ROOT, format!("{SECRET}{}", secret.sha256), json)
        }
        Step::SetMode(doc, mode) => overwrite(tx, format!("{MODE}{doc}"), mode),
        Step::Remove(key) => tx.delete(files, key),
        Step::RemoveStray(key) => strays.iter().try_for_each(|map| tx.delete(map, key)),
        Step::Bury(doc, new) => {
            let key = format!("{DELETED}{doc}");
            let mut new = new.clone();
            tombstone(tx, &key).inspect(|old| new.absorb(old));
            tx.put(ROOT, key, serde_json::json!(new).to_string())
        }
        Step::Accept(path) => {
            objects(tx, files, path.as_str()).iter().try_for_each(|map| tx.put(map, ACCEPTED, true))
        }
        Step::Acknowledge(path) => {
            objects(tx, files, path.as_str()).iter().try_for_each(|map| tx.delete(map, REVIVED))
        }
    }
}

/// Makes `value` the only one of a root key. A put that equals the winner would leave its rivals.
fn overwrite(
    tx: &mut Transaction<'_>,
    key: String,
    value: &impl Serialize,
) -> Result<(), AutomergeError> {
    tx.delete(ROOT, &key)?;
    tx.put(ROOT, key, serde_json::json!(value).to_string())
}

/// Every `files` map, the winner first.
fn file_maps(doc: &impl ReadDoc) -> Vec<ObjId> {
    objects(doc, &ROOT, FILES)
}

/// The maps among the values of a key, the winner first.
fn objects(doc: &impl ReadDoc, parent: &ObjId, key: &str) -> Vec<ObjId> {
    let values = doc.get_all(parent, key).unwrap_or_default().into_iter().rev();
    values.filter(|(value, _)| *value == Value::Object(ObjType::Map)).map(|(_, id)| id).collect()
}

/// The concurrent values of a root key that hold such JSON.
fn values<T: DeserializeOwned>(doc: &impl ReadDoc, key: &str) -> impl Iterator<Item = T> {
    let values = doc.get_all(ROOT, key).unwrap_or_default().into_iter();
    values.filter_map(|value| serde_json::from_str(&string(doc, value)?).ok())
}

fn tombstone(doc: &impl ReadDoc, key: &str) -> Option<Tombstone> {
    values(doc, key).reduce(Tombstone::combine)
}

fn fate(doc: &impl ReadDoc, key: &str) -> Fate {
    values(doc, key).fold(Fate::default(), Fate::combine)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_change_of_a_structure_is_frozen() {
        assert_eq!(Doc::new_structure().heads().short(), "582caa0159d824bf");
    }

    #[test]
    fn a_tombstone_that_is_stored_as_text_counts() {
        let mut structure = Doc::new_structure();
        let mut tx = structure.inner.transaction();
        let text = tx.put_object(ROOT, "deleted:0123456789ABCDEF", ObjType::Text).unwrap();
        tx.splice_text(text, 0, 0, r#"{"path": "a.md", "seen": {"ab": 1}}"#).unwrap();
        tx.commit();
        let tombstones = structure.tree().tombstones;
        assert_eq!(tombstones.values().map(|it| it.path.as_str()).collect::<Vec<_>>(), ["a.md"]);
    }
}
