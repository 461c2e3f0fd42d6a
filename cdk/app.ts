#!/usr/bin/env node
import { App } from "aws-cdk-lib";
import { FlashoverStack } from "./flashover-stack.ts";

new FlashoverStack(new App());
