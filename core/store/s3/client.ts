import { S3Client } from "@aws-sdk/client-s3";
import { clientConfig } from "../../aws/client-config.ts";
import { failureKind } from "../../aws/failures.ts";
import type { RequestCounts } from "../object-store.ts";
import type { S3Tuning } from "./tuning.ts";

/** Set to 1, it accepts the charges of reading and writing Requester Pays buckets. */
const REQUESTER_PAYS_VARIABLE = "FLASHOVER_REQUESTER_PAYS";

/** A client for the configured region, or for another `region`, that adds each billed request to `requests`. */
export async function createClient(
  region: string | undefined,
  tuning: S3Tuning,
  requests: RequestCounts,
): Promise<S3Client> {
  const client = new S3Client({
    ...clientConfig({ maxSockets: tuning.sockets, silenceMs: tuning.silenceMs }),
    ...(region && { region }),
    // The handshake would cost each large upload a new connection.
    expectContinueHeader: false,
    // A range comes with no checksum, and the checking stream would hide a cut body.
    responseChecksumValidation: "WHEN_REQUIRED",
  });
  if (await client.config.serviceConfiguredEndpoint?.()) {
    // Stores other than AWS's seldom have a host name for each bucket, and some refuse optional checksums.
    client.config.forcePathStyle = true;
    if (process.env.AWS_REQUEST_CHECKSUM_CALCULATION === undefined) {
      client.config.requestChecksumCalculation = async () => "WHEN_REQUIRED";
    }
  }
  if (["1", "true"].includes(process.env[REQUESTER_PAYS_VARIABLE] ?? "")) payAsRequester(client);
  countRequests(client, requests);
  if (region !== undefined) countCrossRegionBytes(client, requests);
  return client;
}

function payAsRequester(client: S3Client): void {
  client.middlewareStack.add(
    (next) => (args) => {
      (args.request as { headers: Record<string, string> }).headers["x-amz-request-payer"] = "requester";
      return next(args);
    },
    { step: "build" },
  );
}

function countRequests(client: S3Client, requests: RequestCounts): void {
  client.middlewareStack.add(
    (next, { commandName = "" }) =>
      async (args) => {
        if (/^(Delete|Abort)/.test(commandName)) return next(args);
        const price = /^(Get|Head)/.test(commandName) ? "gets" : "puts";
        requests[price]++;
        try {
          return await next(args);
        } catch (error) {
          if (failureKind(error) === "unreachable") requests[price]--;
          throw error;
        }
      },
    // The last step before the wire, so that a request that could not be signed is not counted.
    { step: "deserialize", priority: "low" },
  );
}

/** Counts a body by its header, before it moves. */
function countCrossRegionBytes(client: S3Client, requests: RequestCounts): void {
  const lengthOf = (message: unknown) =>
    Number((message as { headers: Record<string, string> }).headers["content-length"] ?? 0);
  client.middlewareStack.add(
    (next, { commandName }) =>
      async (args) => {
        requests.crossRegionBytes += lengthOf(args.request);
        const result = await next(args);
        if (commandName === "GetObjectCommand") requests.crossRegionBytes += lengthOf(result.response);
        return result;
      },
    { step: "deserialize", priority: "low" },
  );
}
