local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local support = require "spec.support"

describe("built-in components", function()
  support.in_scratch_folder()
  local repo, found
  before_each(function() repo, found = assert(rebatch.open ":memory:"), {} end)
  after_each(function() repo:close() end)
  local function collect(items) table.move(items, 1, #items, #found + 1, found) end

  describe("readers.generator", function()
    it("is never skipped past a failure, and keeps the generator's own traceback", function()
      local function deep_inside() error "broke" end
      local reader = rebatch.readers.generator(function() deep_inside() end)
      local failure = jobs.failure(repo:run(jobs.copy { reader = reader, skip = { on = { "lua" } } }))
      assert.matches("deep_inside", failure.traceback)
    end)

    it("refuses to resume if it keeps no cursor", function()
      local reader = rebatch.readers.generator(function()
        for n = 1, 9 do
          coroutine.yield(n)
        end
      end)
      local job = jobs.copy { reader = reader, processor = jobs.fail_once_at(5), writer = collect }
      jobs.failure(repo:run(job))
      assert.equal("reader_not_restartable", jobs.failure(repo:run(job)).kind)
      reader.resume = "count"
      assert(repo:run(job))
      assert.same(jobs.range(1, 9), found)
    end)

    it("does not take a total in step_state for a cursor", function()
      local fail = jobs.fail_once_at(5)
      local job = jobs.copy {
        reader = rebatch.readers.generator(function()
          for n = 1, 9 do
            coroutine.yield(n)
          end
        end),
        processor = function(n, ctx)
          ctx.step_state.last = n
          return fail(n)
        end,
        writer = collect,
      }
      jobs.failure(repo:run(job))
      assert.equal("reader_not_restartable", jobs.failure(repo:run(job)).kind)
    end)

    it("does not resume both by its cursor and by count", function()
      local reader = rebatch.readers.generator(function(state)
        for n = (state.n or 0) + 1, 9 do
          state.n = n
          coroutine.yield(n)
        end
      end)
      reader.resume = "count"
      local job = jobs.copy { reader = reader, processor = jobs.fail_once_at(5), writer = collect }
      jobs.failure(repo:run(job))
      assert.matches("remove `resume`", jobs.failure(repo:run(job)).message)
      reader.resume = nil
      assert(repo:run(job))
      assert.same(jobs.range(1, 9), found)
    end)

    it("closes what an unfinished generator holds", function()
      local closed = false
      rebatch.preview(rebatch.readers.generator(function()
        local _ <close> = setmetatable({}, { __close = function() closed = true end })
        coroutine.yield(1)
      end), 1)
      assert.is_true(closed)
    end)
  end)

  describe("readers.pages", function()
    it("passes empty pages, is retried, and resumes within a page without fetching those before", function()
      local pages, fetched, flaky = { { 1, 2 }, {}, { 3, 4, 5, 6, 7 }, { 8 } }, {}, jobs.fail_once_at(4)
      local reader = rebatch.readers.pages(function(cursor)
        cursor = cursor or { page = 1 }
        fetched[#fetched + 1] = cursor.page
        cursor.page = flaky(cursor.page) + 1
        return pages[cursor.page - 1], pages[cursor.page] and cursor
      end)
      local fail = jobs.fail_once_at(7)
      local job = jobs.copy {
        reader = reader, writer = collect, retry = { on = { "lua" }, attempts = 2 },
        processor = function(n) return pcall(fail, n) and n or rebatch.raise "fatal" end,
      }
      jobs.failure(repo:run(job))
      assert(repo:run(job))
      assert.same({ jobs.range(1, 8), { 1, 2, 3, 3, 4, 4 } }, { found, fetched })
    end)

    it("ends if an empty page leads to itself", function()
      local reader = rebatch.readers.pages(function() return {}, "same" end)
      assert.matches("its own cursor", jobs.failure(repo:run(jobs.copy { reader = reader })).message)
    end)
  end)

  describe("tasklets.command", function()
    local function run(words)
      return repo:run(jobs.of { name = "s", tasklet = rebatch.tasklets.command(words) })
    end

    it("passes each word as it is, with no shell", function()
      assert(run { "touch", "a b; $(c)", function() return 7 end })
      assert.equal("7\na b; $(c)\n", support.run("LC_ALL=C ls").out)
    end)

    it("fails with the status, the signal, or the name of a program that is missing", function()
      assert.matches("status 3", jobs.failure(run { "sh", "-c", "exit 3" }).message)
      assert.matches("signal 9", jobs.failure(run { "sh", "-c", "kill -9 $$" }).message)
      assert.matches('cannot run "no%-such%-program"', jobs.failure(run { "no-such-program" }).message)
    end)
  end)
end)
