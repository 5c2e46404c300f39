-- A reader written by hand: it gives the files of a folder, and keeps its count across restarts.
--
--   rebatch run job.lua folder=notes
--   rebatch crashtest job.lua folder=notes --fixture .

local rebatch = require "rebatch"

local function list_files(folder)
  local quoted = "'" .. folder:gsub("^%-", "./-"):gsub("'", [['\'']]) .. "/'"
  local find = assert(io.popen("find " .. quoted .. [[ -maxdepth 1 -type f -printf '%f\0']]))
  local names = {}
  for name in find:read "a":gmatch "[^\0]+" do
    names[#names + 1] = name
  end
  assert(find:close(), "cannot list the folder " .. folder)
  table.sort(names) -- a count means something only if the order is always the same
  return names
end

local folder_reader = {}

-- `state` is empty at first. On a restart it is as the last committed chunk left it.
function folder_reader:open(state, ctx)
  self.names, self.count = list_files(ctx.params.folder), state.count or 0
  if self.names[self.count] ~= state.last_name then
    rebatch.raise("input_changed", ("file number %d is no longer %s; put the folder back as it was")
      :format(self.count, state.last_name))
  end
end

function folder_reader:read(ctx)
  local name = self.names[self.count + 1]
  if not name then
    return nil
  end
  self.count = self.count + 1
  local file <close> = assert(io.open(ctx.params.folder .. "/" .. name, "rb"))
  return { name = name, text = assert(file:read "a") }
end

-- Called just before each commit, so the count is stored together with the rows it stands for.
function folder_reader:update(state)
  state.count, state.last_name = self.count, self.names[self.count]
end

-- Called whatever happened.
function folder_reader:close()
  self.names = nil
end

return rebatch.job {
  name = "count-words",
  strict = true,
  params = { folder = { type = "string", help = "a folder of text files" } },
  steps = {
    { name = "schema",
      tasklet = rebatch.tasklets.sql "CREATE TABLE IF NOT EXISTS word_counts(name TEXT, words INTEGER)" },

    { name = "count",
      chunk = 2,
      reader = folder_reader,
      processor = function(file)
        if not utf8.len(file.text) then
          rebatch.raise("encoding", file.name .. " is not UTF-8 text")
        end
        return { name = file.name, words = select(2, file.text:gsub("%S+", "")) }
      end,
      writer = rebatch.writers.table { name = "word_counts" } },
  },
}
