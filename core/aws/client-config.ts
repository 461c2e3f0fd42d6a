const CONNECT_TIMEOUT_MS = 10_000;
/** AWS closes idle connections after about 20 s, and a request sent on one as it closes is lost. */
const IDLE_SOCKET_MS = 15_000;

export interface ConnectionLimits {
  /** Send no more requests than this at once: one that queues for a socket runs into the connect timeout. */
  readonly maxSockets: number;
  /** A request fails once its connection has been silent for this long, even in the middle of a body. */
  readonly silenceMs: number;
}

/** Settings for any SDK client. Region, credentials and endpoints come from the SDK's usual variables and files. */
export function clientConfig({ maxSockets, silenceMs }: ConnectionLimits) {
  // The SDK warns that its future releases drop Node 20. Ours is pinned, so users have nothing to act on.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

  const agent = { keepAlive: true, maxSockets, maxFreeSockets: maxSockets, timeout: IDLE_SOCKET_MS };
  return {
    // The SDK's own retries would be uncounted, and could run a function twice.
    maxAttempts: 1,
    cacheEndpoints: true,
    requestHandler: {
      httpAgent: agent,
      httpsAgent: agent,
      connectionTimeout: Math.min(CONNECT_TIMEOUT_MS, silenceMs),
      socketTimeout: silenceMs,
    },
  };
}
