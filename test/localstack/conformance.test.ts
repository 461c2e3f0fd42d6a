import { conformanceSuite } from "../conformance/suite.ts";

conformanceSuite(() => ({ backend: "lambda" }));
