import { conformanceSuite } from "./suite.ts";

conformanceSuite(() => ({ backend: "local" }));
