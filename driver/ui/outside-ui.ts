/**
 * Under `flashover run --ui` the command serves the UI, not the program, so that it is still there after
 * the program has ended or crashed. The program's contexts write their events to a folder that it follows.
 */
export interface OutsideUi {
  readonly url: string;
  readonly folder: string;
}

export const outsideUiVariables = (ui: OutsideUi) => ({
  FLASHOVER_UI: "1",
  FLASHOVER_OUTSIDE_UI: JSON.stringify(ui),
});

export function outsideUi(): OutsideUi | undefined {
  const ui = process.env.FLASHOVER_OUTSIDE_UI;
  return ui ? (JSON.parse(ui) as OutsideUi) : undefined;
}
