const MIB = 2 ** 20;

/** The S3 store's sizes and times. Only tests use other values. */
export const S3_TUNING = {
  /** Lambda allows 1,024 file descriptors, and spill files need some. */
  sockets: 64,

  /** A read that has taken this long, and is far behind the recent pace, is raced by a second one. */
  slowMs: 2000,
  /** A connection that is silent for this long is given up. S3 can pause for seconds in a large copy. */
  silenceMs: 30_000,
  firstBackoffMs: 50,
  maxBackoffMs: 5000,
  /** How long to outwait throttling or a lost network. */
  patienceMs: 120_000,
  /** The same before S3 has ever answered, when a wrong endpoint is the likelier cause, and for cleaning up. */
  briefPatienceMs: 2000,

  rangeBytes: 8 * MIB,
  /** Ranges fetched ahead of the one being consumed. */
  prefetchRanges: 3,

  /** An object up to this size is one PUT. */
  partBytes: 16 * MIB,
  /** What all of a store's writers may hold in memory, not yet being uploaded. The rest waits on disk. */
  backlogBytes: 64 * MIB,
  /** S3's limit on one copy. */
  maxCopyBytes: 5e9,
  copyPartBytes: 512 * MIB,
};

export type S3Tuning = Readonly<typeof S3_TUNING>;
