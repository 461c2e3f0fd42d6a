export { Flashover, type FlashoverProps } from "./flashover.ts";
