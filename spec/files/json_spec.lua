-- readers.json, writers.json, and the `columns` of both JSON readers.

local files = require "spec.files.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local readers, writers = rebatch.readers, rebatch.writers
local SKIP_ALL = { on = function() return true end }

describe("readers.json", function()
  files.in_scratch_folder()

  local function step_on(text, options)
    local writer, kept = files.collector()
    options = options or {}
    options.path = support.write("in", text)
    return { chunk = 1, reader = readers.json(options), writer = writer }, kept
  end

  it("gives elements of any kind, and none of an empty array", function()
    assert.same({ 1, -2.5, "a,]", true, rebatch.null, { 1, {} }, { a = { b = "}" } } },
      files.read("json", '[1,-2.5 , "a,]",true,\r\nnull,[1,[]],{"a":{"b":"}"}}]\n\n'))
    assert.same({}, files.read("json", " [ ] "))
  end)

  it("finds the array by its keys alone, however they are spelled", function()
    local text = '{"b":[0],"x":{"a":{"b":[0]}},"y":[{"a":{"b":[0]}}],"\\u0061":{"c":{"b":[0]},"b":[1]},"a.b":[2]}'
    assert.same({ 1 }, files.read("json", text, { at = "a.b" }))
    assert.same({ 2 }, files.read("json", text, { at = { "a.b" } }))
  end)

  it("names the arrays that there are, if `at` finds none", function()
    local text = '{"meta":{"n":1},"data":{"items":[{"tags":[]}],"none":null},"errors":[]}'
    files.refuses("json", text, {}, "parse", "is no array", 'records: "data.items", "errors"')
    for _, at in ipairs { "data.item", "data.none", "data", "data.items.tags" } do
      files.refuses("json", text, { at = at }, "parse", "no array where `at` points", '"data.items"')
    end
    files.refuses("json", "[1]", { at = "a" }, "parse", "leave `at` out")
  end)

  it("refuses another format by its name, as readers.csv does", function()
    files.refuses("json", '{"a":1}\n{"a":2}\n', {}, "parse", "is JSON Lines", "readers.jsonl")
    files.refuses("json", '<?xml version="1.0"?><a/>', {}, "parse", "is XML")
    files.refuses("json", "id,name\n1,a\n", {}, "parse", "line 1: this is not JSON")
    files.refuses("json", " \n", {}, "parse", "no JSON array")
    files.refuses("jsonl", '[\n{"a":1}\n]', {}, "parse", "readers.json")
    files.refuses("csv", '[\n  {\n    "a": 1\n  }\n]', {}, "parse", "is JSON", "use readers.json")
    files.refuses("csv", '[{"a":1,"b":2}]', { columns = { "a" } }, "parse", "is JSON")
    files.refuses("csv", "<!DOCTYPE html>\n<p>Log in", {}, "parse", "is an HTML page")
    assert.same({ { ["<DATE>"] = "1", ["<TIME>"] = "2" } }, files.read("csv", "<DATE>\t<TIME>\n1\t2\n"))
    assert.same({ { a = "1" } }, files.read("csv", '{"made":1}\na\n1\n', { columns = { "a" } }))
  end)

  it("never completes on a file that is cut short, nor gives half a number, and goes on once it is whole", function()
    local text = '{"a":[11,22,{"b":33}],"z":"end"}'
    for length = 1, #text - 1 do
      local step, kept = step_on(text:sub(1, length), { at = "a" })
      step.skip = SKIP_ALL
      files.reset()
      files.fails(step, "parse", "cut short")
      files.fails(step, "parse", "cut short")
      support.write("in", text)
      assert(files.run(step))
      assert.same({ 11, 22, { b = 33 } }, kept)
    end
  end)

  it("fails at a fault in the syntax, with its line, and goes on once that is mended", function()
    local step, kept = step_on "[1,\r\n2,\r\n3 4]"
    step.skip = SKIP_ALL
    files.fails(step, "parse", "in, line 3: after record 3, this is not JSON")
    support.write("in", "[1,\r\n2,\r\n3,4]")
    assert(files.run(step))
    assert.same({ 1, 2, 3, 4 }, kept)
  end)

  it("refuses what follows the array's text, and a second array of its name, also after a restart", function()
    for text, words in pairs { ['{"a":[1,2]} {"a":[3]}'] = "more follows", ['{"a":[1,2]} "x'] = "more follows",
      ['{"a":[1,2],"a":[3]}'] = "second time", ['{"a":[1,2,]}'] = "not JSON" } do
      local step = step_on(text, { at = "a" })
      files.reset()
      files.fails(step, "parse", words)
      files.fails(step, "parse", words)
    end
  end)

  it("gives nothing more from a position that was saved at the end", function()
    local reader, state = readers.json { path = support.write("in", '{"a":[1],"b":2}'), at = "a" }, {}
    reader:open(state, {})
    assert.same({ 1 }, { reader:read {}, (reader:read {}) })
    reader:update(state)
    reader:open(state, {})
    assert.is_nil(reader:read {})
    reader:close()
  end)

  it("does not go on with another `at`", function()
    local step = step_on('{"a":[1,2],"b":[3]}', { at = "a" })
    step.processor = files.fail_at(2)
    files.fails(step, "planted")
    step.reader = readers.json { path = "in", at = "b" }
    files.fails(step, "reader_not_restartable", "`at`")
  end)

  it("skips what yajl would let pass or change, and says which record it was", function()
    local step, kept = step_on('["\xC0\xAF",\n"\\ud800", {"a":1,"a":2},\n\n ' .. ("["):rep(201) .. ("]"):rep(201)
      .. ',"\\ud83d\\ude00"]')
    step.skip = SKIP_ALL
    local found = {}
    for index, reject in ipairs(files.repo:rejects(assert(files.run(step)).id)) do
      found[index] = reject.message:match "^in, line %d: %S+ %S+ %S+ %S+"
    end
    assert.same({ "😀" }, kept)
    assert.same({ "in, line 1: byte 0xC0 is not", "in, line 2: record 2: a string",
      "in, line 2: record 3: duplicate object", "in, line 4: record 4: the JSON" }, found)
  end)

  it("reads and resumes among values that are longer than its buffers", function()
    local long = ("é"):rep(100000)
    local step, kept = step_on(('{"x":"%s","a":["%s",1,"%s"],"y":["%s"]}'):format(long, long, long, long), { at = "a" })
    step.processor = files.fail_at(2)
    files.fails(step, "planted")
    assert(files.run(step))
    assert.is_true(#kept == 3 and kept[1] == long and kept[2] == 1 and kept[3] == long)
    files.refuses("json", '["ab", "abc"]', { max_record_bytes = 4 }, "parse", "after record 1", "`max_record_bytes`")
  end)
end)

describe("the `columns` of a JSON reader", function()
  files.in_scratch_folder()

  it("are picked and converted, from strings and numbers alike", function()
    local record = '{"id":"7","n":99999999999999.99,"m":"1,5","zip":1234,"to":{"on":"04.03.2026"},"s":"","k":null,'
      .. '"tags":[1],"more":1}'
    for format, text in pairs { json = "[" .. record .. "]", jsonl = record } do
      local item = files.read(format, text, { decimal = ",", columns = {
        id = "integer", n = "decimal", m = "number", zip = "string", s = "string", k = "integer", gone = "string",
        day = { "date", path = "to.on", format = "%d.%m.%Y" }, tags = "json",
      } })[1]
      item.n = tostring(item.n)
      assert.same({ id = 7, n = "99999999999999.99", m = 1.5, zip = "1234", s = "", k = rebatch.null,
        day = "2026-03-04", tags = { 1 } }, item)
    end
  end)

  it("make a bad record where a `path` meets a value that is no object", function()
    local options = { columns = { city = { path = "to.city" } } }
    for _, value in ipairs { '[{"city":"Bonn"}]', '"Bonn"' } do
      files.refuses("json", ('[{"to":%s}]'):format(value), options, "parse", 'column "city"', '"to" is no object')
    end
    assert.same({ {}, {}, {} }, files.read("json", '[{"to":null},{"to":[]},{"to":""}]', options))
  end)

  it("make a bad record of what does not fit", function()
    for text, words in pairs { ['[{"a":1.5}]'] = '"1.5"', ['[{"a":[1]}]'] = "holds an array", ["[1]"] = "no object",
      ['[{"a":null}]'] = "`required`", ["[{}]"] = "`required`" } do
      files.refuses("json", text, { columns = { a = { "integer", required = true } } }, "parse", "record 1", words)
    end
    assert.error_matches(function() readers.json { path = "in", null = "-" } end, "needs `columns`")
  end)

  it("are doubted if no record has them", function()
    for format, text in pairs { json = '[{"a":null},{"b":1}]', jsonl = '{"a":null}\n{"b":1}' } do
      local function warnings(column)
        return select(2, files.load(format, text, { columns = { a = "string", b = "integer", bb = column } }))
      end
      assert.matches('no record has "bb"; mend', warnings("integer")[1])
      assert.same({}, warnings { "integer", required = false })
    end
  end)
end)

describe("writers.json", function()
  files.in_scratch_folder()

  local function written(items)
    files.reset()
    assert(files.run { chunk = 2, reader = readers.list(items), writer = writers.json { path = "out" },
      skip = { on = { "encoding" } } })
    return support.read "out"
  end

  it("writes an array of no items, and one whose first item is skipped", function()
    assert.equal("[\n]\n", written {})
    assert.equal("[\n1,\n2\n]\n", written { 0 / 0, 1, 2, math.huge })
  end)

  it("writes what jq reads", function()
    if support.run("command -v jq").status ~= 0 then
      return pending "jq is missing"
    end
    written { { a = 'é"\n,\n\0' }, { a = { 1, 2.5 } }, { a = rebatch.null } }
    assert.equal('["é\\"\\n,\\n\\u0000",[1,2.5],null]\n', support.run { "jq", "-c", "map(.a)", "out" }.out)
  end)

  it("escapes a byte wherever it lies in a string, and writers.csv quotes it", function()
    local items = {}
    for length = 1, 17 do
      for at = 1, length do
        for _, odd in ipairs { '"', "\\", "\n", "\31", ",", "é" } do
          items[#items + 1] = { a = ("x"):rep(at - 1) .. odd .. ("y"):rep(length - at) }
        end
      end
    end
    for _, path in ipairs { "out.json", "out.csv" } do
      files.reset()
      assert(files.run { reader = readers.list(items), writer = writers.file { path = path } })
      assert.same(items, files.items(readers.file { path = path }))
    end
  end)

  it("refuses a header, which would make the file no JSON", function()
    assert.error_matches(function() writers.json { path = "out", header = "x" } end, "no place")
  end)
end)
