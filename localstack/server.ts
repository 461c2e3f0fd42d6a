/** One way of running LocalStack. */
export interface Server {
  /** Launches it in the background, without waiting for it to answer. */
  start(): void;
  /** Whether what `start` launched, from any checkout, is still there. */
  isRunning(): boolean;
  /** Ends it and its functions, and discards its data. */
  stop(): Promise<void>;
  /** Where a person can read its log. */
  readonly logHint: string;
}
