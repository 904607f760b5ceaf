//! The leader epochs in a list of partitions, and its metadata as bytes. The crate panics on any that is not UTF-8.

use rdkafka::TopicPartitionList;
use rdkafka::bindings::*;

use super::records::bytes;

const NO_EPOCH: i32 = -1;

/// librdkafka's leader epoch, unless it stands for none.
#[inline]
pub(super) fn known_epoch(epoch: i32) -> Option<i32> {
    (epoch > NO_EPOCH).then_some(epoch)
}

/// Gives each entry its epoch, in order.
pub fn set_leader_epochs(list: &mut TopicPartitionList, epochs: impl Iterator<Item = Option<i32>>) {
    for (index, epoch) in (0..list.count()).zip(epochs) {
        // SAFETY: the list is ours alone, and has that many entries.
        unsafe {
            let entry = (*list.ptr()).elems.add(index);
            rd_kafka_topic_partition_set_leader_epoch(entry, epoch.unwrap_or(NO_EPOCH));
        }
    }
}

/// Of each entry, in order.
pub fn epochs_and_metadata(
    list: &TopicPartitionList,
) -> impl Iterator<Item = (Option<i32>, &[u8])> {
    // SAFETY: the list has that many entries, and owns their metadata for as long as it is borrowed.
    (0..list.count()).map(|index| unsafe {
        let entry = &*(*list.ptr()).elems.add(index);
        let metadata = bytes(entry.metadata, entry.metadata_size).unwrap_or_default();
        (known_epoch(rd_kafka_topic_partition_get_leader_epoch(entry)), metadata)
    })
}
