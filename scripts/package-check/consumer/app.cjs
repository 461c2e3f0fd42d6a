const { App, Stack } = require("aws-cdk-lib");
const { Flashover } = require("flashover/cdk");

const app = new App();
const name = app.node.getContext("name");
new Flashover(new Stack(app, name), "Flashover", { functionName: name, concurrency: 2 });
