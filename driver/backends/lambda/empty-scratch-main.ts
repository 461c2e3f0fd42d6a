// A process that is exiting can no longer await anything, but it can wait for a child that runs this.
import { Storage } from "../../../core/store/storage.ts";
import { emptyScratch } from "./empty-scratch.ts";

await emptyScratch(new Storage(), JSON.parse(process.argv[2]!), console.log);
