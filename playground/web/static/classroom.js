// Runs textual-serve's own start-up, once the address is known and the font is there to be measured.
const startTerminal = window.onload;
window.onload = async (event) => {
  const scheme = location.protocol === "https:" ? "wss:" : "ws:";
  document.getElementById("terminal").dataset.sessionWebsocketUrl = `${scheme}//${location.host}/ws`;
  await document.fonts.load('16px "Roboto Mono"').catch(() => {});
  startTerminal(event);
  document.querySelector(".xterm-helper-textarea").focus();
};
