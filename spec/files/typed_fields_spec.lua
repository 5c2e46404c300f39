local core = require "rebatch.core"
local files = require "spec.files.support"

describe("a typed column", function()
  files.in_scratch_folder()

  local function options_for(column, options)
    return { columns = { v = column }, decimal = options.decimal, thousands = options.thousands }
  end

  local function reads(column, cases, options)
    for text, value in pairs(cases) do
      assert.same({ { v = value } }, files.read("csv", "v\n" .. text, options_for(column, options or {})), text)
    end
  end

  local function refuses(column, texts, words, options)
    for _, text in ipairs(texts) do
      files.refuses("csv", "v\n" .. text, options_for(column, options or {}), "parse",
        ('in.csv, line 2: column "v": "%s"'):format(text), words)
    end
  end

  it("reads whole numbers exactly, however they are spelled", function()
    reads("integer", {
      ["1e3"] = 1000, ["12.0"] = 12, ["+007"] = 7, ["−5"] = -5, ["1250E-1"] = 125, ["0e999999999999999999"] = 0,
      ["9223372036854775807"] = math.maxinteger, ["-9223372036854775808"] = math.mininteger,
      ["9007199254740993.0"] = 9007199254740993,
    })
    refuses("integer", { "9223372036854775808", "-9223372036854775809", "1e19" }, "64-bit")
    refuses("integer", { "1.5", "1e-1", "1.0000000000000000001" }, "not a whole number")
  end)

  it("refuses what only a programming language takes for a number", function()
    for _, type in ipairs { "integer", "number" } do
      refuses(type, { "0x10", "nan", "inf", "12 kg", "-", ".", "1e", "--1", "-+1", "5-", "(5)" }, "not a number")
    end
    refuses("number", { "$12", "about 12", "(5)", "5-" }, "declare the column as a string")
    refuses("number", { "n/a", "-" }, "`null`")
    refuses("number", { "1e999" }, "too large")
  end)

  it("reads decimal and thousands marks only when told, and only in their places", function()
    refuses("number", { "12,5", "1.234,5", "1,234", "1 234,5" }, "`decimal` and `thousands`")
    reads("number", { ["12,5"] = 12.5, ["-1.234,5"] = -1234.5, ["1.234"] = 1234.0 }, { thousands = "." })
    reads("number", { ["1 234,5"] = 1234.5, ["1\u{A0}234\u{202F}567"] = 1234567.0 },
      { decimal = ",", thousands = " " })
    reads("integer", { ["1,234"] = 1234, ["12,34,567"] = 1234567 }, { thousands = "," })
    refuses("number", { "12,5", "0,123", "1234,567", "1,234,", ",123" }, "`decimal`", { thousands = "," })
    refuses("number", { "1.5" }, "`decimal`", { decimal = "," })
  end)

  it("reads floats as strtod does, bit for bit", function()
    math.randomseed(4)
    local texts = { "-0.0", ".5", "5.", "4.9e-324", "1e-400", "1.7976931348623157e308", "9007199254740993" }
    for _ = 1, 20000 do
      local digits = ("%d%d"):format(math.random(0) >> 1, math.random(0) >> 1):sub(-math.random(24))
      local point = math.random(#digits)
      local exponent = math.random(4) == 1 and "e" .. math.random(-330, 280) or ""
      texts[#texts + 1] = digits:sub(1, point) .. "." .. digits:sub(point + 1) .. exponent
    end
    local rows = files.read("csv", "v\n" .. table.concat(texts, "\n"), { columns = { v = "number" } })
    for index, text in ipairs(texts) do
      if ("%a"):format(tonumber(text)) ~= ("%a"):format(rows[index].v) then
        error(text .. " was read as " .. ("%.17g"):format(rows[index].v))
      end
    end
  end)

  it("reads booleans in any case", function()
    reads("boolean", { TRUE = true, f = false, Yes = true, N = false, ["1"] = true, ["0"] = false })
    refuses("boolean", { "2", "falsely", "ja" }, "true or false")
  end)

  it("gives ISO text for dates that cannot be mistaken, and asks for the format of others", function()
    local day = "2026-03-04"
    reads("date", { [day] = day, ["2026/3/4"] = day, ["2026.03.04"] = day, ["20260304"] = day,
      ["4 Mar 2026"] = day, ["04-MAR-2026"] = day, ["March 4, 2026"] = day, ["Mar. 4 2026"] = day,
      ["2000-02-29"] = "2000-02-29" })
    refuses("date", { "03/04/2026", "04.03.2026", "46085", "2026111", "26-03-04", day .. " 10:00" }, "`format`")
    refuses("date", { "2026-02-30", "1900-02-29", "2026-13-01", "31 Apr 2026" }, "calendar")
    reads({ "date", format = "%m/%d/%Y" }, { ["3/04/2026"] = day })
    reads({ "date", format = "DD.MM.YY" }, { ["04.03.26"] = day })
    reads({ "date", format = "%Y-%m-%dT%H:%M:%S" }, { [day .. "T10:00:59"] = day })
    refuses({ "date", format = "%m/%d/%Y" }, { "3/4/26", day }, "`format`")
  end)
end)

describe("a float that is written", function()
  local function by_printf(number)
    for digits = 15, 17 do
      local text = ("%." .. digits .. "g"):format(number)
      if tonumber(text) + 0.0 == number then
        return text:find "[.e]" and text or text .. ".0"
      end
    end
  end

  it("has the shortest form that reads back the same", function()
    assert.equal("[0.1,100.0,-0.0,1e+300,5e-324,0.30000000000000004]",
      core.encode_json { 0.1, 100.0, -0.0, 1e300, 5e-324, 0.1 + 0.2 })
    math.randomseed(5)
    local numbers = {}
    for power = -14, 54 do
      for _, base in ipairs { 2.0 ^ power, 10.0 ^ (power % 22 - 5) } do
        table.move({ base, base * (1 + 2 ^ -52), base * (1 - 2 ^ -53) }, 1, 3, #numbers + 1, numbers)
      end
    end
    for _ = 1, 15000 do
      numbers[#numbers + 1] = (math.random() - 0.5) * 10.0 ^ math.random(-5, 17)
      numbers[#numbers + 1] = math.random(100000) / 100 * math.random(50)
    end
    for _, number in ipairs(numbers) do
      if core.encode_json(number) ~= by_printf(number) then
        error(by_printf(number) .. " was written as " .. core.encode_json(number))
      end
    end
  end)
end)
