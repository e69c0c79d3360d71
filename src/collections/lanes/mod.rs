//! A blocked skiplist: an ordered chain of blocks, and express lanes that find one by position
//! or by rank.
//!
//! Each express lane is itself cut into blocks ("nodes"). A block that fills splits and promotes
//! a separator; one that drains merges with its neighbour. Every block knows the link above it,
//! so a rank is a climb that adds spans and compares nothing. The owner decides what rows mean
//! and where a bottom block splits.

mod express;
mod leaves;
mod walk;

pub(crate) use express::Position;
use express::{FANOUT, Node, Parent, Separator};
pub(crate) use leaves::LeafId;
use leaves::Leaves;
pub(crate) use walk::{Direction, Frozen, Rows};

use super::block::Block;

/// A bottom block with more bytes of records than this splits, however few its rows.
const MAX_LEAF_BYTES: usize = 2048;

const CACHED_BYTES: usize = 512 << 10;

/// Zero is the bottom lane.
type Lane = u32;

#[derive(Clone)]
pub(super) struct Lanes {
    leaves: Leaves,
    nodes: Vec<Option<Box<Node>>>,
    unused_nodes: Vec<u32>,
    root: u32,
    top_lane: Lane,
    len: usize,
    max_leaf_len: usize,
    leaf_bytes: usize,
}

/// What [`Lanes::shrink`] did with a drained block.
pub(super) struct Merged {
    pub moved_rows: Block,
    pub into: LeafId,
}

/// Where the last of a series of rising searches ended; see [`Lanes::locate_near`].
pub(super) struct Finger {
    node: u32,
    /// The newest node whose blocks were prefetched, and the search that reached it.
    fetched: Option<(u32, u64)>,
}

impl Lanes {
    pub fn new(max_leaf_len: usize) -> Self {
        let mut lanes = Self {
            leaves: Leaves::new(),
            nodes: vec![Some(Node::new(0, 0))],
            unused_nodes: Vec::new(),
            root: 0,
            top_lane: 1,
            len: 0,
            max_leaf_len,
            leaf_bytes: 0,
        };
        lanes.adopt_children(lanes.root, 1, 0);
        lanes
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        // A node's separators weigh about as much as the node.
        let nodes = (self.nodes.len() - self.unused_nodes.len()) * 2 * size_of::<Node>();
        self.leaf_bytes + self.leaves.heap_bytes() + nodes
    }

    /// Whether so little is left that building it anew is quick and frees memory.
    #[inline]
    pub fn is_worth_rebuilding(&self) -> bool {
        let fits_one_block = self.len <= 32 && self.leaf_bytes <= MAX_LEAF_BYTES;
        fits_one_block || (self.len <= 4096 && self.leaves.is_mostly_unused())
    }

    #[inline]
    pub fn rows(&self, leaf: LeafId) -> &Block {
        &self.leaves[leaf].rows
    }

    /// [`Self::rows`], all on their way from memory at once.
    #[inline(always)]
    pub fn fetch(&self, leaf: LeafId) -> &Block {
        let rows = self.rows(leaf);
        if self.outgrows_cache() {
            rows.prefetch();
        }
        rows
    }

    /// Whether prefetching saves more than it costs.
    #[inline(always)]
    pub fn outgrows_cache(&self) -> bool {
        self.leaf_bytes > CACHED_BYTES
    }

    /// Starts the load that [`Self::rows`] would wait for.
    #[inline]
    pub fn prefetch_link(&self, leaf: LeafId) {
        super::prefetch(&self.leaves[leaf].rows);
    }

    #[inline]
    pub fn first(&self) -> LeafId {
        self.leaves.first
    }

    #[inline]
    pub fn last(&self) -> LeafId {
        self.leaves.last
    }

    pub fn next(&self, leaf: LeafId) -> Option<LeafId> {
        self.leaves[leaf].next.some()
    }

    /// The block in which a row at `target` belongs.
    #[inline]
    pub fn locate(&self, target: Position<'_>) -> LeafId {
        LeafId((0..self.top_lane).fold(self.root, |node, _| self.node(node).child_for(target)))
    }

    pub fn finger(&self) -> Finger {
        Finger { node: self.leaves[self.first()].parent.node, fetched: None }
    }

    /// [`Self::locate`] by majors alone, which must be distinct. It starts from the last search,
    /// and loads the blocks ahead.
    #[inline(always)]
    pub fn locate_near(&self, finger: &mut Finger, major: u64) -> LeafId {
        let near = self.node(finger.node).inner_child_for(major);
        near.map_or_else(|| self.move_finger(finger, major), LeafId)
    }

    fn move_finger(&self, finger: &mut Finger, major: u64) -> LeafId {
        let leaf = self.locate(Position::major(major));
        finger.node = self.leaves[leaf].parent.node;
        if finger.fetched.is_none_or(|(node, at)| node != finger.node && major > at) {
            finger.fetched = Some((finger.node, major));
            for &child in self.node(finger.node).children() {
                self.fetch(LeafId(child));
            }
        }
        leaf
    }

    /// The lowest major that belongs in this block.
    pub fn lower_bound(&self, leaf: LeafId) -> u64 {
        let mut parent = self.leaves[leaf].parent;
        for _ in 0..self.top_lane {
            let node = self.node(parent.node);
            if let Some(major) = node.major_before(parent.link) {
                return major;
            }
            parent = node.parent;
        }
        0
    }

    /// The rank of a block's first row.
    #[inline]
    pub fn rank_of(&self, leaf: LeafId) -> usize {
        let (mut parent, mut rank) = (self.leaves[leaf].parent, 0);
        for _ in 0..self.top_lane {
            let node = self.node(parent.node);
            rank += node.span_before(parent.link);
            parent = node.parent;
        }
        rank as usize
    }

    /// The block and index of the row of this rank, which must exist.
    #[inline]
    pub fn seek(&self, rank: usize) -> (LeafId, usize) {
        if let Some(index) = rank.checked_sub(self.len - self.rows(self.last()).len()) {
            return (self.last(), index);
        }
        if rank < self.rows(self.first()).len() {
            return (self.first(), rank);
        }
        let descend = |(node, rank), _| self.node(node).child_at(rank);
        let (leaf, index) = (0..self.top_lane).fold((self.root, rank as u32), descend);
        self.fetch(LeafId(leaf));
        (LeafId(leaf), index as usize)
    }

    /// Changes a block's rows, and brings the spans above it up to date.
    #[inline(always)]
    pub fn edit<T>(&mut self, leaf: LeafId, change: impl FnOnce(&mut Block) -> T) -> T {
        let leaf = &mut self.leaves[leaf];
        let (old_len, old_bytes) = (leaf.rows.len(), leaf.rows.heap_bytes());
        let result = change(&mut leaf.rows);
        self.leaf_bytes = self.leaf_bytes - old_bytes + leaf.rows.heap_bytes();
        let (added, parent) = (leaf.rows.len() as i32 - old_len as i32, leaf.parent);
        if added != 0 {
            self.add_rows(parent, added);
        }
        result
    }

    #[inline]
    pub fn is_full(&self, rows: &Block) -> bool {
        rows.len() >= self.max_leaf_len || rows.record_bytes() >= MAX_LEAF_BYTES
    }

    #[inline]
    pub fn needs_split(&self, leaf: LeafId) -> bool {
        let rows = self.rows(leaf);
        rows.len() > self.max_leaf_len || rows.record_bytes() > MAX_LEAF_BYTES
    }

    /// Adds a block of rows from `separator` up.
    pub fn insert_after(&mut self, leaf: LeafId, separator: Position<'_>, rows: Block) -> LeafId {
        let (span, parent) = (rows.len() as u32, self.leaves[leaf].parent);
        self.leaf_bytes += rows.heap_bytes();
        // Counted under the neighbour's link first; `link_after` moves it to its own.
        self.add_rows(parent, span as i32);
        let added = self.leaves.insert_after(leaf, rows);
        self.link_after(parent, 1, separator.into(), added.0, span);
        added
    }

    /// Adds a block at the end; the first one takes the place of the initial empty block.
    pub fn push(&mut self, separator: Position<'_>, rows: Block) {
        if self.len == 0 {
            self.edit(self.first(), |first| *first = rows);
        } else {
            self.insert_after(self.last(), separator, rows);
        }
    }

    /// Tidies a block that has lost rows: frees spare memory, or merges it into its neighbour.
    #[inline]
    pub fn shrink(&mut self, leaf: LeafId) -> Option<Merged> {
        let rows = self.rows(leaf);
        // The ends of a queue are about to be refilled or dropped.
        let is_end = leaf == self.first() || leaf == self.last();
        if rows.len() * 4 <= self.max_leaf_len && rows.record_bytes() * 4 <= MAX_LEAF_BYTES {
            if rows.len() == 0 && self.len > 0 {
                self.remove_leaf(leaf);
                return None;
            }
            if !is_end && let Some(merged) = self.merge(leaf) {
                return Some(merged);
            }
        }
        if !is_end {
            self.edit(leaf, Block::trim);
        }
        None
    }

    fn merge(&mut self, leaf: LeafId) -> Option<Merged> {
        let Parent { node, link } = self.leaves[leaf].parent;
        let node = self.node(node);
        let heir_link = node.heir_of(link as usize)?;
        let len = node.spans[heir_link] + node.spans[link as usize];
        if len as usize * 4 > self.max_leaf_len * 3 {
            return None;
        }
        let into = LeafId(node.children()[heir_link]);
        let [ours, theirs] = [leaf, into].map(|id| self.rows(id)).map(|rows| (rows, 0..rows.len()));
        if (ours.0.record_bytes() + theirs.0.record_bytes()) * 4 > MAX_LEAF_BYTES * 3 {
            return None;
        }
        let joined = Block::join(if link == 0 { [ours, theirs] } else { [theirs, ours] });
        self.edit(into, |rows| *rows = joined);
        let moved_rows = self.edit(leaf, std::mem::take);
        self.remove_leaf(leaf);
        Some(Merged { moved_rows, into })
    }

    fn remove_leaf(&mut self, leaf: LeafId) {
        let parent = self.leaves[leaf].parent;
        self.leaf_bytes -= self.rows(leaf).heap_bytes();
        self.leaves.remove(leaf);
        self.unlink(parent, 1);
    }

    #[inline]
    fn node(&self, id: u32) -> &Node {
        self.nodes[id as usize].as_deref().expect("links lead to live nodes")
    }

    #[inline]
    fn node_mut(&mut self, id: u32) -> &mut Node {
        self.nodes[id as usize].as_deref_mut().expect("links lead to live nodes")
    }

    fn add_node(&mut self, node: Box<Node>, lane: Lane) -> u32 {
        let id = self.unused_nodes.pop().unwrap_or_else(|| {
            self.nodes.push(None);
            self.nodes.len() as u32 - 1
        });
        self.nodes[id as usize] = Some(node);
        self.adopt_children(id, lane, 0);
        id
    }

    fn take_node(&mut self, id: u32) -> Node {
        self.unused_nodes.push(id);
        *self.nodes[id as usize].take().expect("links lead to live nodes")
    }

    #[inline]
    fn add_rows(&mut self, mut parent: Parent, added: i32) {
        self.len = self.len.wrapping_add_signed(added as isize);
        for _ in 0..self.top_lane {
            let node = self.node_mut(parent.node);
            let span = &mut node.spans[parent.link as usize];
            *span = span.wrapping_add_signed(added);
            parent = node.parent;
        }
    }

    /// Tells the children of `node`, from link `from` on, where they now hang.
    fn adopt_children(&mut self, node: u32, lane: Lane, from: usize) {
        for link in from..self.node(node).len() {
            let child = self.node(node).children()[link];
            let parent = Parent { node, link: link as u32 };
            match lane {
                1 => self.leaves[LeafId(child)].parent = parent,
                _ => self.node_mut(child).parent = parent,
            }
        }
    }

    /// Adds a link in `lane` that takes `span` of the rows counted under the link `after`.
    fn link_after(
        &mut self,
        after: Parent,
        lane: Lane,
        separator: Separator,
        child: u32,
        span: u32,
    ) {
        let (node, link) = (self.node_mut(after.node), after.link as usize + 1);
        node.spans[link - 1] -= span;
        node.insert(link, separator, child, span);
        self.adopt_children(after.node, lane, link);
        if self.node(after.node).len() < FANOUT {
            return;
        }
        if lane == self.top_lane {
            self.top_lane += 1;
            self.root = self.add_node(Node::new(self.root, self.len as u32), self.top_lane);
        }
        // Rows that arrive in order never come back to fill the lower half.
        let kept = if child == self.last().0 && lane == 1 { FANOUT * 7 / 8 } else { FANOUT / 2 };
        let (separator, upper) = self.node_mut(after.node).split_off(kept);
        let span = upper.span();
        let upper = self.add_node(upper, lane);
        self.link_after(self.node(after.node).parent, lane + 1, separator, upper, span);
    }

    /// Removes a link in `lane` that has no rows under it.
    fn unlink(&mut self, at: Parent, lane: Lane) {
        if self.node(at.node).len() == 1 {
            let parent = self.take_node(at.node).parent;
            return self.unlink(parent, lane + 1);
        }
        self.node_mut(at.node).remove(at.link as usize);
        self.adopt_children(at.node, lane, at.link as usize);
        self.shrink_node(at.node, lane);
    }

    fn shrink_node(&mut self, id: u32, lane: Lane) {
        if lane == self.top_lane {
            while self.top_lane > 1 && self.node(self.root).len() == 1 {
                self.root = self.take_node(self.root).children()[0];
                self.top_lane -= 1;
                self.node_mut(self.root).parent = Parent::NONE;
            }
            return;
        }
        let (len, at) = (self.node(id).len(), self.node(id).parent);
        let parent = self.node(at.node);
        let Some(heir_link) = parent.heir_of(at.link as usize) else { return };
        if len * 4 > FANOUT
            || (len + self.node(parent.children()[heir_link]).len()) * 4 > FANOUT * 3
        {
            return;
        }
        let upper_link = heir_link.max(at.link as usize);
        let (lower, upper) = (parent.children()[upper_link - 1], parent.children()[upper_link]);
        let parent = self.node_mut(at.node);
        parent.spans[upper_link - 1] += parent.spans[upper_link];
        let separator = parent.remove(upper_link);
        let upper = self.take_node(upper);
        self.node_mut(lower).append(separator, upper);
        self.adopt_children(lower, lane, 0);
        self.adopt_children(at.node, lane + 1, upper_link);
        self.shrink_node(at.node, lane + 1);
    }
}

#[cfg(test)]
mod invariants;
