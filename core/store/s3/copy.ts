import { CopyObjectCommand } from "@aws-sdk/client-s3";
import { indexesBelow } from "../../arrays.ts";
import { mapConcurrently } from "../../concurrency.ts";
import { ObjectMissingError } from "../object-store.ts";
import { type Address, copySourceOf, pathOf } from "./address.ts";
import { refusalOf, type S3Connection } from "./connection.ts";
import { MAX_PARTS, MultipartUpload } from "./multipart-upload.ts";

const PARTS_AT_ONCE = 16;

/** Copies within S3: no byte passes through this machine. */
export async function copyObject(s3: S3Connection, from: Address, size: number, to: Address): Promise<void> {
  try {
    if (size > s3.tuning.maxCopyBytes) return await copyInParts(s3, from, size, to);
    const input = { ...to, CopySource: copySourceOf(from) };
    await s3.send(`copy ${pathOf(from)} to`, to, (client) => client.send(new CopyObjectCommand(input)));
  } catch (error) {
    throw refusalOf(error).code === "NoSuchKey"
      ? new ObjectMissingError(pathOf(from), { cause: error })
      : error;
  }
}

async function copyInParts(s3: S3Connection, from: Address, size: number, to: Address): Promise<void> {
  const partBytes = Math.max(s3.tuning.copyPartBytes, Math.ceil(size / MAX_PARTS));
  const upload = new MultipartUpload(s3, to);
  try {
    await mapConcurrently(indexesBelow(Math.ceil(size / partBytes)), PARTS_AT_ONCE, (index) =>
      upload.copyPart(index, from, index * partBytes, Math.min(size, (index + 1) * partBytes)),
    );
    await upload.complete();
  } catch (error) {
    await upload.abort();
    throw error;
  }
}
