import { DeleteObjectCommand, DeleteObjectsCommand } from "@aws-sdk/client-s3";
import { mapConcurrently } from "../../concurrency.ts";
import type { Address } from "./address.ts";
import { refusalOf, type S3Connection, type SendOptions } from "./connection.ts";

const KEYS_PER_BATCH = 1000;
/** Each key counts towards S3's 3,500 writes a second on a prefix. */
const BATCHES_AT_ONCE = 3;
const SINGLES_AT_ONCE = 16;

/** A batch lists its keys in XML, which cannot carry every character. */
const fitsXml = (key: string) => !/[\p{Cc}\p{Zl}\uFFFE\uFFFF]/u.test(key);

export async function deleteObject(s3: S3Connection, address: Address, options?: SendOptions): Promise<void> {
  await s3.send("delete", address, (client) => client.send(new DeleteObjectCommand(address)), options);
}

export async function deleteKeys(s3: S3Connection, Bucket: string, keys: readonly string[]): Promise<void> {
  const batchable = keys.filter(fitsXml);
  const batches = Array.from({ length: Math.ceil(batchable.length / KEYS_PER_BATCH) }, (_, index) =>
    batchable.slice(index * KEYS_PER_BATCH, (index + 1) * KEYS_PER_BATCH),
  );
  const survivors = await mapConcurrently(batches, BATCHES_AT_ONCE, (batch) =>
    deleteBatch(s3, Bucket, batch),
  );
  // A request of its own gives each of the rest its retries, and an error that names it.
  const singles = [...keys.filter((key) => !fitsXml(key)), ...survivors.flat()];
  await mapConcurrently(singles, SINGLES_AT_ONCE, (Key) => deleteObject(s3, { Bucket, Key }));
}

/** Returns the keys that it did not delete. */
async function deleteBatch(s3: S3Connection, Bucket: string, keys: string[]): Promise<string[]> {
  if (keys.length === 1) return keys;
  const input = { Bucket, Delete: { Objects: keys.map((Key) => ({ Key })), Quiet: true } };
  try {
    const { Errors = [] } = await s3.send("delete", { Bucket, Key: keys[0]! }, (client) =>
      client.send(new DeleteObjectsCommand(input)),
    );
    return Errors.map(({ Key }) => Key!);
  } catch (error) {
    // Some compatible stores have no batches, or want a checksum that the SDK no longer sends.
    if ([400, 501].includes(refusalOf(error).status!)) return keys;
    throw error;
  }
}
