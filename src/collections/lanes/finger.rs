//! A series of searches in rising order, each of which starts where the last one ended.

use super::{Lanes, LeafId, Position};

pub(crate) struct Finger {
    node: u32,
    /// The newest node whose blocks were prefetched, and the search that reached it.
    fetched: Option<(u32, u64)>,
}

impl Lanes {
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
}
