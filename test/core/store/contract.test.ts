import { describe } from "vitest";
import { FolderStore } from "../../../core/store/folder-store.ts";
import { testObjectStoreContract } from "../../support/object-store-contract.ts";
import { openStore, useFakeS3 } from "../../support/s3-fixture.ts";
import { suiteFolder } from "../../support/temp-folder.ts";

const folder = suiteFolder();

describe("a folder", () => {
  testObjectStoreContract(() => ({ store: new FolderStore(), root: folder }));
});

describe("S3, on the fake", () => {
  useFakeS3();
  testObjectStoreContract(() => ({ store: openStore().store, root: "s3://data" }));
});
