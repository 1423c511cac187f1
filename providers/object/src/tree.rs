//! The map from names to objects: a trie on the hash of each name, so that an edit rewrites only
//! a few small nodes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stash_engine::provider::RemoteResult;

use crate::manifest::encode;
use crate::pointer::{Digest, Pointer};

/// A leaf with more names than this becomes a branch.
const LEAF_CAPACITY: usize = 32;

/// A node's place: the hexadecimal digits that lead to it from the root.
pub(crate) type Slot = String;

/// The digits that lead towards `name`.
pub(crate) fn route(name: &str) -> Digest {
    Digest::of(name)
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Node {
    /// Objects, by name.
    Leaf(BTreeMap<String, Pointer>),
    /// Nodes, by the next digit.
    Branch(BTreeMap<char, Pointer>),
}

/// A node together with its stored form.
pub(crate) struct Encoded {
    pub(crate) slot: Slot,
    pub(crate) sha256: Digest,
    pub(crate) bytes: Vec<u8>,
    pub(crate) node: Arc<Node>,
}

impl Encoded {
    /// Accepts `bytes` only if they are what `pointer` names, and a node that belongs in `slot`.
    pub(crate) fn decode(slot: &str, pointer: &Pointer, bytes: Vec<u8>) -> Option<Self> {
        let sha256 = Some(Digest::of(&bytes)).filter(|sha256| *sha256 == pointer.sha256)?;
        let node = serde_json::from_slice(&bytes).ok()?;
        let belongs = match &node {
            Node::Leaf(objects) => {
                objects.keys().all(|name| route(name).as_str().starts_with(slot))
            }
            Node::Branch(children) => {
                slot.len() < sha256.as_str().len() && children.keys().all(char::is_ascii_hexdigit)
            }
        };
        belongs.then(|| Self { slot: slot.to_owned(), sha256, bytes, node: Arc::new(node) })
    }
}

/// The nodes of one tree: all of them, or those on the routes to some names.
#[derive(Default)]
pub(crate) struct Tree(pub(crate) HashMap<Slot, Arc<Node>>);

/// A name's new object, or `None` to remove it.
pub(crate) type Change<'a> = (&'a str, Option<Pointer>);

impl Tree {
    pub(crate) fn objects(&self) -> impl Iterator<Item = (&String, &Pointer)> {
        let leaves = self.0.values().filter_map(|node| match &**node {
            Node::Leaf(objects) => Some(objects),
            Node::Branch(_) => None,
        });
        leaves.flatten()
    }

    /// Everything that the nodes point at, be it a node or an object.
    pub(crate) fn pointers(&self) -> impl Iterator<Item = &Pointer> {
        self.0.values().flat_map(|node| match &**node {
            Node::Leaf(objects) => objects.values().collect::<Vec<_>>(),
            Node::Branch(children) => children.values().collect(),
        })
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Pointer> {
        let route = route(name);
        let slots = (0..=route.as_str().len()).map(|depth| &route.as_str()[..depth]);
        slots.map_while(|slot| self.0.get(slot)).find_map(|node| match &**node {
            Node::Leaf(objects) => objects.get(name),
            Node::Branch(_) => None,
        })
    }

    /// The root of the tree with these changes. The routes to their names must be loaded.
    ///
    /// `place` is given each new node, and says where it will be stored.
    pub(crate) fn with(
        &self,
        changes: Vec<Change<'_>>,
        place: &mut impl FnMut(Encoded) -> Pointer,
    ) -> RemoteResult<Pointer> {
        let root = self.rewrite("", changes, place)?;
        store("", root, place)
    }

    fn rewrite(
        &self,
        slot: &str,
        changes: Vec<Change<'_>>,
        place: &mut impl FnMut(Encoded) -> Pointer,
    ) -> RemoteResult<Node> {
        let mut objects = match self.0.get(slot).map(|node| &**node) {
            Some(Node::Branch(children)) => {
                return self.branch(slot, children.clone(), changes, place);
            }
            Some(Node::Leaf(objects)) => objects.clone(),
            None => BTreeMap::new(),
        };
        for (name, pointer) in changes {
            match pointer {
                Some(pointer) => objects.insert(name.to_owned(), pointer),
                None => objects.remove(name),
            };
        }
        if objects.len() <= LEAF_CAPACITY {
            return Ok(Node::Leaf(objects));
        }
        let all = objects.iter().map(|(name, pointer)| (name.as_str(), Some(pointer.clone())));
        self.branch(slot, BTreeMap::new(), all.collect(), place)
    }

    fn branch(
        &self,
        slot: &str,
        mut children: BTreeMap<char, Pointer>,
        changes: Vec<Change<'_>>,
        place: &mut impl FnMut(Encoded) -> Pointer,
    ) -> RemoteResult<Node> {
        let mut by_digit = BTreeMap::<_, Vec<_>>::new();
        for change in changes {
            let digit = route(change.0).as_str().chars().nth(slot.len()).unwrap_or('0');
            by_digit.entry(digit).or_default().push(change);
        }
        for (digit, changes) in by_digit {
            let slot = format!("{slot}{digit}");
            match self.rewrite(&slot, changes, place)? {
                Node::Leaf(objects) if objects.is_empty() => children.remove(&digit),
                child => children.insert(digit, store(&slot, child, place)?),
            };
        }
        Ok(if children.is_empty() { Node::Leaf(BTreeMap::new()) } else { Node::Branch(children) })
    }
}

fn store(
    slot: &str,
    node: Node,
    place: &mut impl FnMut(Encoded) -> Pointer,
) -> RemoteResult<Pointer> {
    let bytes = encode(&node)?.into_bytes();
    let (slot, sha256) = (slot.to_owned(), Digest::of(&bytes));
    Ok(place(Encoded { slot, sha256, bytes, node: Arc::new(node) }))
}
