local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local protocol = require "rebatch.component.protocol"

local Pages = component.class "readers.pages"
Pages.retryable = true

---The cursor is kept encoded, so that `fetch` can do as it likes with the one it is given.
---@param cursor any
---@return string?
local function freeze(cursor)
  return cursor and cursor ~= core.null and core.encode_state(cursor, "the cursor") or nil
end

---@param state table
---@param ctx rebatch.Context
function Pages:open(state, ctx)
  protocol.attempt(ctx):claim_position(state, state.given, { kind = "readers.pages" })
  self._cursor, self._given, self._done = freeze(state.cursor), state.given or 0, state.done
  self._page, self._next_cursor = nil, nil
end

---@param format string
---@param ... any
local function refuse(format, ...)
  errors.raise("lua", "readers.pages: " .. format:format(...), { fatal = true })
end

---@param self table
---@param ctx rebatch.Context
local function fetch_page(self, ctx)
  local page, cursor = component.raise_failure(self._fetch(self._cursor and core.decode_state(self._cursor), ctx))
  if not check.is_list(page) then
    refuse("the function must return a list of items and the next cursor, not %s", check.show(page))
  end
  self._next_cursor = freeze(cursor)
  if #page == 0 and self._next_cursor and self._next_cursor == self._cursor then
    refuse("an empty page gave its own cursor as the next; return nil as the cursor of the last page")
  elseif cursor == "" or self._next_cursor and self._next_cursor == self._cursor then
    protocol.attempt(ctx):doubt("pages", ("readers.pages: a page gave %s as the next, so the same items may be read"
      .. " for ever; return nil as the cursor of the last page"):format(cursor == "" and "an empty cursor"
      or "its own cursor"))
  end
  if #page < self._given and not protocol.attempt(ctx).accept_changed_input then
    errors.raise("input_changed", ("the page has %d items now, though %d of it are committed; to go on with the"
      .. " next page, use --accept-changed-input"):format(#page, self._given), { fatal = true })
  end
  self._page = page
end

---@param self table
local function turn_page_if_used_up(self)
  if self._given >= #self._page then
    self._cursor, self._given, self._done, self._page = self._next_cursor, 0, not self._next_cursor or nil, nil
  end
end

---@param ctx rebatch.Context
---@return any
function Pages:read(ctx)
  while not self._page do
    if not self._given then
      protocol.refuse_unopened "readers.pages"
    elseif self._done then
      return nil
    end
    fetch_page(self, ctx)
    turn_page_if_used_up(self)
  end
  self._given = self._given + 1
  local item = self._page[self._given]
  turn_page_if_used_up(self)
  return item
end

---@param state table
function Pages:update(state)
  state.cursor, state.given, state.done = self._cursor and core.decode_state(self._cursor), self._given, self._done
end

---Reads a source page by page. It can be retried, and resumes within a page.
---@param fetch fun(cursor: any, ctx: rebatch.Context): any[]?, any The items, and the next page's cursor if any.
---@return rebatch.Reader
return function(fetch)
  check.value("readers.pages", "fn", fetch, "function")
  return setmetatable({ _fetch = fetch }, Pages)
end
