import { App, Stack } from "aws-cdk-lib";
import { Flashover } from "flashover/cdk";

const app = new App();
const name = app.node.getContext("name");
new Flashover(new Stack(app, name), "Flashover", { functionName: name, concurrency: 2 });
