-- Any text is either refused, or decodes to a state that survives being stored again.

local core = require "rebatch.core"

return function(bytes)
  local ok, state = pcall(core.decode_state, bytes)
  if ok then
    local text = core.encode_state(state)
    assert(core.encode_state(core.decode_state(text)) == text, "the state changed on its way back")
  end
end
