// Keeps back what the page sends over its WebSockets, which the guard cannot pause. Returns how many messages wait.
order => {
  const name = Symbol.for("held messages");
  if (!window[name]) {
    const send = WebSocket.prototype.send;
    const state = (window[name] = { send, isHolding: false, queue: [] });
    WebSocket.prototype.send = function (data) {
      state.isHolding ? state.queue.push([this, data]) : send.call(this, data);
    };
  }
  const state = window[name];
  state.isHolding = order === "hold";
  if (order === "send") for (const [socket, data] of state.queue.splice(0)) state.send.call(socket, data);
  if (order === "drop") state.queue = [];
  return state.queue.length;
}
