// Input for the JVM: threads, the JIT, direct buffers, native compression and a child process.
import java.nio.ByteBuffer;
import java.util.stream.IntStream;
import java.util.zip.Deflater;

public class Workers {
    static long work(int seed) {
        byte[] text = IntStream.range(0, 2000).mapToObj(i -> "row-" + i * seed % 977).toList().toString().getBytes();
        Deflater deflater = new Deflater();
        deflater.setInput(text);
        deflater.finish();
        int packed = deflater.deflate(ByteBuffer.allocateDirect(text.length));
        deflater.end();
        return packed;
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(IntStream.range(0, 2000).parallel().mapToLong(Workers::work).sum());
        System.gc();
        System.out.println(new ProcessBuilder("true").start().waitFor());
    }
}
