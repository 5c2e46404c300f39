-- A staged writer shows nothing until its step or part completes. This is what happens then.

local protocol = require "rebatch.component.protocol"

local publication = {}

---@param scope rebatch.Scope
---@return boolean # Whether any of its writers is staged.
local function is_staged(scope)
  for _, writer in ipairs { scope.step.source.writer or false, table.unpack(scope.attempt.enlisted) } do
    for _, staging in ipairs(protocol.staging(writer)) do
      if staging.is_staged then
        return true
      end
    end
  end
  return false
end

---Comes before the components open, and again before what they have done is first committed.
---@param scope rebatch.Scope
function publication.prepare(scope)
  scope.books.owner = is_staged(scope) and scope.attempt.id or nil
end

---It joins the transaction that completes the step or part.
---@param scope rebatch.Scope
function publication.publish(scope)
  scope.books:publish()
end

return publication
