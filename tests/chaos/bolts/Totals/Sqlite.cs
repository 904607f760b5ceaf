using System.Runtime.InteropServices;
using System.Text;

/// <summary>A connection through the system's SQLite, for text and integers. It lasts as long as the process.</summary>
sealed class Sqlite
{
    private const string Library = "libsqlite3.so.0";
    private const int Ok = 0, Row = 100, Done = 101, Integer = 1;
    private const nint CopyTheText = -1;

    private readonly nint _connection;
    private readonly Dictionary<string, nint> _statements = [];

    public Sqlite(string path)
    {
        Check(sqlite3_open(path, out _connection));
        Run("PRAGMA busy_timeout = 60000");
        // The tests kill processes, not the machine.
        Run("PRAGMA synchronous = OFF");
    }

    public void InTransaction(Action work)
    {
        Run("BEGIN IMMEDIATE");
        try
        {
            work();
            Run("COMMIT");
        }
        finally
        {
            if (sqlite3_get_autocommit(_connection) == 0) Run("ROLLBACK");
        }
    }

    /// <summary>Runs a statement, and gives its first row, which is empty if it has none.</summary>
    public object?[] Run(string sql, params ReadOnlySpan<object> values)
    {
        if (!_statements.TryGetValue(sql, out var statement))
        {
            Check(sqlite3_prepare_v2(_connection, sql, -1, out statement, 0));
            _statements[sql] = statement;
        }
        try
        {
            for (var i = 0; i < values.Length; i++) Check(Bind(statement, i + 1, values[i]));
            if (Check(sqlite3_step(statement)) != Row) return [];
            return [.. Enumerable.Range(0, sqlite3_column_count(statement)).Select(column => Read(statement, column))];
        }
        finally
        {
            // It only repeats the step's own error.
            _ = sqlite3_reset(statement);
        }
    }

    private static int Bind(nint statement, int place, object value)
    {
        if (value is long number) return sqlite3_bind_int64(statement, place, number);
        var text = Encoding.UTF8.GetBytes((string)value);
        return sqlite3_bind_text(statement, place, text, text.Length, CopyTheText);
    }

    private static object? Read(nint statement, int column) => sqlite3_column_type(statement, column) == Integer
        ? sqlite3_column_int64(statement, column)
        : Marshal.PtrToStringUTF8(sqlite3_column_text(statement, column));

    private int Check(int code) => code is Ok or Row or Done
        ? code
        : throw new IOException($"SQLite error {code}: {Marshal.PtrToStringUTF8(sqlite3_errmsg(_connection))}");

    [DllImport(Library)] private static extern int sqlite3_open(string path, out nint connection);
    [DllImport(Library)] private static extern int sqlite3_get_autocommit(nint connection);
    [DllImport(Library)] private static extern nint sqlite3_errmsg(nint connection);
    [DllImport(Library)]
    private static extern int sqlite3_prepare_v2(nint connection, string sql, int length, out nint statement, nint rest);
    [DllImport(Library)] private static extern int sqlite3_bind_int64(nint statement, int place, long value);
    [DllImport(Library)] private static extern int sqlite3_bind_text(nint statement, int place, byte[] text, int length, nint free);
    [DllImport(Library)] private static extern int sqlite3_step(nint statement);
    [DllImport(Library)] private static extern int sqlite3_reset(nint statement);
    [DllImport(Library)] private static extern int sqlite3_column_count(nint statement);
    [DllImport(Library)] private static extern int sqlite3_column_type(nint statement, int column);
    [DllImport(Library)] private static extern long sqlite3_column_int64(nint statement, int column);
    [DllImport(Library)] private static extern nint sqlite3_column_text(nint statement, int column);
}
