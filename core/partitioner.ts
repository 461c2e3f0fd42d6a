/** Decides which partition holds a key. Equal keys must get the same answer in every process. */
export interface Partitioner<K = unknown> {
  readonly numPartitions: number;
  getPartition(key: K): number;
}
